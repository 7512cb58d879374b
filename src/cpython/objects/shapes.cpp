#include "cpython/memory/heap.h"
//
#include <span>

#include "cpython/foreign/ctypes.h"
#include "cpython/foreign/ndarrays.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/attributes.h"
#include "cpython/objects/shapes.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {
namespace {

using Fields = std::span<PyObject*>;

PyObject* or_null(PyObject* field) { return field == absent() ? nullptr : field; }

PyObject* call_class(PyTypeObject* type, Fields args) {
  return PyObject_Vectorcall(as_object(type), args.data(), args.size(), nullptr);
}

[[gnu::noinline]] PyObject* build_instance(const Shape& shape, Fields fields) {
  PyObject* instance = new_instance(shape.type);
  Py_ssize_t first_value = shape.type->tp_basicsize + layout.values.items;
  for (size_t i = 0; i < fields.size(); i++) {
    Py_ssize_t offset = shape.offsets[i];
    if (offset >= first_value) note_new_field(instance, (offset - first_value) / 8);
    field_at(instance, offset) = fields[i];
  }
  return instance;
}

[[gnu::noinline]] PyObject* build_named_tuple(PyTypeObject* type, Fields fields) {
  PyObject* tuple = allocate_tracked(type, _PyObject_VAR_SIZE(type, std::ssize(fields)));
  Py_SET_SIZE(tuple, std::ssize(fields));
  release::forget_hash(tuple);
  copy_words(fields.data(), std::ssize(fields), as<PyTupleObject>(tuple)->ob_item);
  return tuple;
}

[[gnu::noinline]] PyObject* build_cell(PyObject* content) {
  PyObject* cell = allocate_tracked(&PyCell_Type, sizeof(PyCellObject));
  as<PyCellObject>(cell)->ob_ref = or_null(content);
  return cell;
}

[[gnu::noinline]] PyObject* build_method(Fields fields) {
  auto* method = as<PyMethodObject>(allocate_tracked(&PyMethod_Type, sizeof(PyMethodObject)));
  method->im_func = fields[0];
  method->im_self = fields[1];
  method->im_weakreflist = nullptr;
  method->vectorcall = found.method_vectorcall;
  return as_object(method);
}

// Another extension that watches functions must hear of this one.
[[gnu::noinline]] PyObject* build_function(const Shape& shape, Fields fields) {
  auto* code = as<PyCodeObject>(fields[0]);
  auto* maker = as<PyFunctionObject>(fields[1]);
  bool unwatched = found.function_watchers && std::has_single_bit(*found.function_watchers);
  if (!unwatched || !shape.module) {
    auto* function = as<PyFunctionObject>(
        must_allocate([&] { return new_function(fields[0], maker->func_globals); }));
    Py_DECREF(code);
    function->func_closure = or_null(fields[2]);
    function->func_defaults = or_null(fields[3]);
    Py_DECREF(maker);
    return as_object(function);
  }
  auto* function =
      as<PyFunctionObject>(allocate_tracked(&PyFunction_Type, sizeof(PyFunctionObject)));
  fill_words(&function->func_globals, sizeof(PyFunctionObject) - sizeof(PyObject), 0);
  function->func_globals = Py_NewRef(maker->func_globals);
  function->func_builtins = Py_NewRef(maker->func_builtins);
  function->func_name = Py_NewRef(code->co_name);
  function->func_qualname = Py_NewRef(code->co_qualname);
  function->func_code = fields[0];
  function->func_closure = or_null(fields[2]);
  function->func_defaults = or_null(fields[3]);
  function->func_doc = Py_NewRef(release::docstring_of(code));
  function->func_module = Py_NewRef(shape.module);
  function->vectorcall = found.stock_vectorcall;
  function->func_version = code->co_version;
  Py_DECREF(maker);
  return as_object(function);
}

PyObject* build_range_iterator(Fields fields) {
  auto* iterator = PyObject_New(_PyRangeIterObject, &PyRangeIter_Type);
  if (!iterator) return nullptr;
  iterator->start = PyLong_AsLong(fields[0]);
  iterator->step = PyLong_AsLong(fields[2]);
  long distance = PyLong_AsLong(fields[1]) - iterator->start;
  if (iterator->step < 0) distance = -distance;
  iterator->len = distance > 0 ? (distance - 1) / std::abs(iterator->step) + 1 : 0;
  return as_object(iterator);
}

// A view may have been released since its loop began. Its iterator then reads no format.
PyObject* iterator_of(PyObject* sequence) {
  if (!PyMemoryView_Check(sequence) || flat_buffer(sequence)) return PyObject_GetIter(sequence);
  auto* view = as<PyMemoryViewObject>(sequence);
  int flags = std::exchange(view->flags, view->flags & ~layout.view.unusable);
  int shared_flags =
      std::exchange(view->mbuf->flags, view->mbuf->flags & ~layout.view.manager_released);
  char* format = std::exchange(view->view.format, const_cast<char*>("B"));
  PyObject* iterator = PyObject_GetIter(sequence);
  view->flags = flags;
  view->mbuf->flags = shared_flags;
  view->view.format = format;
  return iterator;
}

PyObject* standing_at(PyObject* iterator, PyObject* index) {
  if (iterator) as<SequenceIterator>(iterator)->index = PyLong_AsSsize_t(index);
  return iterator;
}

void keep_in(PyObject* tuple, Py_ssize_t index, PyObject* item) {
  Py_SETREF(as<PyTupleObject>(tuple)->ob_item[index], Py_NewRef(item));
}

PyObject* build_enumerate(Fields fields) {
  PyObject* object = call_class(&PyEnum_Type, fields.first(2));
  if (object) keep_in(as<EnumerateObject>(object)->result, 1, fields[2]);
  return object;
}

PyObject* build_zip(const Shape& shape, Fields fields) {
  Py_ssize_t count = std::ssize(fields) / 2;
  PyObject* object = call_class(&PyZip_Type, fields.first(count));
  if (object) as<ZipObject>(object)->strict = shape.offsets[0];
  for (Py_ssize_t i = 0; object && i < count; i++) {
    keep_in(as<ZipObject>(object)->result, i, fields[count + i]);
  }
  return object;
}

// CPython's multiplication checks for signals, whose handlers may not run here.
PyObject* multiply(PyObject* left, PyObject* right) {
  int64_t x = 0;
  int64_t y = 0;
  if (int_value(left, x) && int_value(right, y)) return box_wide(__int128{x} * y);
  constexpr size_t kWords = 20;
  using Number = std::array<uint64_t, kWords>;
  auto words_of = [](PyObject* object) {
    Number words;
    PyLong_AsNativeBytes(object, words.data(), sizeof words, Py_ASNATIVEBYTES_LITTLE_ENDIAN);
    return words;
  };
  Number a = words_of(left);
  Number b = words_of(right);
  Number product{};
  for (size_t i = 0; i < kWords; i++) {
    __uint128_t carry = 0;
    for (size_t j = 0; a[i] && i + j < kWords; j++, carry >>= 64) {
      carry += static_cast<__uint128_t>(a[i]) * b[j] + product[i + j];
      product[i + j] = static_cast<uint64_t>(carry);
    }
  }
  return PyLong_FromNativeBytes(product.data(), sizeof product, Py_ASNATIVEBYTES_LITTLE_ENDIAN);
}

[[gnu::noinline]] PyObject* build_borrowing(const Shape& shape, Fields fields) {
  using enum Shape::Kind;
  switch (shape.kind) {
    case Unsigned: return box_unsigned(low_bits(fields[0]));
    case Arithmetic:
      return (shape.offsets[0] == NB_MULTIPLY ? multiply : _PyEval_BinaryOps[shape.offsets[0]])(
          fields[0], fields[1]);
    case Slice: return PySlice_New(fields[0], fields[1], fields[2]);
    case Range: return call_class(&PyRange_Type, fields);
    case BoundBuiltin:
      return PyCFunction_New(as<PyMethodDescrObject>(fields[0])->d_method, fields[1]);
    case RangeIterator: return build_range_iterator(fields);
    case SequenceIterator: return standing_at(iterator_of(fields[0]), fields[1]);
    case ReversedList: return standing_at(call_class(&PyReversed_Type, fields.first(1)), fields[1]);
    case Enumerate: return build_enumerate(fields);
    case CPart:
      return new_c_part(shape.type, fields[0], reinterpret_cast<char*>(low_bits(fields[1])),
                        low_bits(fields[2]));
    case Scalar:
      return PyFloat_CheckExact(fields[0])
                 ? box_float_scalar(shape.type, PyFloat_AS_DOUBLE(fields[0]))
                 : box_integer_scalar(shape.type, low_bits(fields[0]));
    default: return build_zip(shape, fields);
  }
}

[[gnu::noinline]] PyObject* build_through_api(const Shape& shape, Fields fields) {
  // An exit may rebuild objects while an error is on its way.
  PyObject* error = PyErr_GetRaisedException();
  PyObject* object = must_allocate([&] { return build_borrowing(shape, fields); });
  if (error) PyErr_SetRaisedException(error);
  for (PyObject* field : fields) Py_DECREF(field);
  return object;
}

}  // namespace

PyObject* build(const Shape& shape, PyObject** fields, intptr_t count) {
  Fields all(fields, count);
  switch (shape.kind) {
    case Shape::Kind::Instance: return build_instance(shape, all);
    case Shape::Kind::Generator:
      return new_generator(Ref(fields[0]).get(), shape.position, fields + 1, count - 1);
    case Shape::Kind::Cell: return build_cell(fields[0]);
    case Shape::Kind::Dict: return new_dict(fields, count);
    case Shape::Kind::Method: return build_method(all);
    case Shape::Kind::Function: return build_function(shape, all);
    case Shape::Kind::List: return new_list(fields, count);
    case Shape::Kind::Tuple:
      return shape.type == &PyTuple_Type ? new_tuple(fields, count)
                                         : build_named_tuple(shape.type, all);
    default: return build_through_api(shape, all);
  }
}

}  // namespace ktjit::cpython
