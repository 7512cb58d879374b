// A class knows the size of its objects, so this much can be checked before any pointer is
// followed.
#include "cpython/internal.h"
//
#include <algorithm>

#include "cpython/layout.h"

namespace ktjit::cpython {

bool has_known_sizes() {
  using Row = std::pair<PyTypeObject*, size_t>;
  const Row whole[] = {
      {&PyType_Type, sizeof(PyHeapTypeObject)},
      {&PyCode_Type, offsetof(PyCodeObject, co_code_adaptive)},
      {&PyFunction_Type, sizeof(PyFunctionObject)},
      {&PyMethod_Type, sizeof(PyMethodObject)},
      {&PyCFunction_Type, sizeof(PyCFunctionObject)},
      {&PyCell_Type, sizeof(PyCellObject)},
      {&PyGen_Type, offsetof(PyGenObject, gi_iframe) + offsetof(Frame, localsplus)},
      {&PyFrame_Type, offsetof(PyFrameObject, _f_frame_data) + offsetof(Frame, localsplus)},
      {&PyFloat_Type, sizeof(PyFloatObject)},
      {&PyLong_Type, offsetof(PyLongObject, long_value.ob_digit)},
      {&PyUnicode_Type, sizeof(PyUnicodeObject)},
      {&PyBytes_Type, offsetof(PyBytesObject, ob_sval) + 1},
      {&PyByteArray_Type, sizeof(PyByteArrayObject)},
      {&PyMemoryView_Type, offsetof(PyMemoryViewObject, ob_array)},
      {&PyTuple_Type, offsetof(PyTupleObject, ob_item)},
      {&PyList_Type, sizeof(PyListObject)},
      {&PyDict_Type, sizeof(PyDictObject)},
      {&PySet_Type, sizeof(PySetObject)},
      {&PyRange_Type, sizeof(RangeObject)},
      {&PyRangeIter_Type, sizeof(_PyRangeIterObject)},
      {&PyListIter_Type, sizeof(SequenceIterator)},
      {&PyDictIterItem_Type, sizeof(DictIterator)},
      {&PySetIter_Type, sizeof(SetIterator)},
      {&PyZip_Type, sizeof(ZipObject)},
  };
  // Only the start of these is used.
  const Row starts[] = {{&PyEnum_Type, sizeof(EnumerateObject)},
                        {&PyProperty_Type, sizeof(PropertyObject)}};
  auto size = [](const Row& row) { return static_cast<size_t>(row.first->tp_basicsize); };
  return std::ranges::all_of(whole, [&](const Row& row) { return size(row) == row.second; }) &&
         std::ranges::all_of(starts, [&](const Row& row) { return size(row) >= row.second; }) &&
         PyModule_Type.tp_dictoffset == layout.module_dict;
}

}  // namespace ktjit::cpython
