#include "cpython/foreign/ndarrays.h"

#include <algorithm>
#include <array>
#include <bit>

#include "cpython/layout.h"
#include "cpython/memory/memory.h"

namespace ktjit::cpython {
namespace {

constexpr int kMaxDimensions = 7;

ScalarClass classes[] = {{"float64", 'd', 8},  {"int64", 'l', 8},  {"bool", '?', 1},
                         {"longlong", 'q', 8}, {"int32", 'i', 4},  {"int16", 'h', 2},
                         {"int8", 'b', 1},     {"uint32", 'I', 4}, {"uint16", 'H', 2},
                         {"uint8", 'B', 1}};
PyObject* booleans[2];
PyTypeObject* ndarray = nullptr;  // set once everything is verified
bool has_looked = false;

constexpr std::string_view kPrefix = "numpy.";

// A static class never dies, and Python code can neither change nor imitate it.
bool is_numpys(PyTypeObject* type) {
  return !PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) &&
         std::string_view(type->tp_name).starts_with(kPrefix);
}

PyTypeObject* class_named(PyObject* names, const char* name, size_t least_size) {
  PyObject* object = PyDict_GetItemString(names, name);
  auto* type = object && PyType_Check(object) ? as<PyTypeObject>(object) : nullptr;
  bool fits = type && is_numpys(type) && type->tp_name + kPrefix.size() == std::string_view(name) &&
              std::cmp_greater_equal(type->tp_basicsize, least_size) && !type->tp_itemsize;
  return fits ? type : nullptr;
}

Ref attribute(const Ref& object, const char* name) {
  return Ref(object ? PyObject_GetAttrString(object.get(), name) : nullptr);
}

bool has_value(const Ref& number, long expected) {
  return number && PyLong_AsLong(number.get()) == expected;
}

// A scalar that is made as compiled code makes it must have the value that was put in.
bool verify_class(PyObject* names, ScalarClass& row) {
  constexpr int kValue = 101;
  row.type = class_named(names, row.name, kScalarValue + 8);
  if (!row.type || PyType_IS_GC(row.type) || row.type->tp_weaklistoffset) return false;
  Ref specimen(row.code == '?'   ? Py_NewRef(booleans[1])
               : row.code == 'd' ? box_float_scalar(row.type, kValue)
                                 : box_integer_scalar(row.type, kValue));
  Ref dtype = attribute(specimen, "dtype");
  Ref code = attribute(dtype, "char");
  if (!code || text_of(code.get()) != std::string_view(&row.code, 1) ||
      !has_value(attribute(dtype, "itemsize"), row.size) ||
      !has_value(Ref(PyNumber_Long(specimen.get())), row.code == '?' ? 1 : kValue) ||
      std::cmp_less(Py_TYPE(dtype.get())->tp_basicsize, sizeof(Dtype))) {
    return false;
  }
  row.identity = as<Dtype>(dtype.get())->identity;
  auto bytes = std::bit_cast<std::array<char, 8>>(row.identity);
  return as<Dtype>(dtype.get())->scalar == row.type && bytes[1] == row.code &&
         bytes[2] == (row.size == 1 ? '|' : '=');
}

bool verify_booleans() {
  return std::ranges::all_of(std::array{0, 1}, [](int value) {
    PyObject* object = booleans[value];
    return Py_IS_TYPE(object, scalar_class_coded('?').type) && is_immortal(object) &&
           word_at<char>(object, kScalarValue) == value;
  });
}

bool verify_array(PyTypeObject* type) {
  Ref specimen(PyObject_CallFunction(as_object(type), "((ii))", 2, 3));
  Py_buffer view;
  if (!specimen || PyObject_GetBuffer(specimen.get(), &view, PyBUF_RECORDS) < 0) return false;
  const auto* array = as<Ndarray>(specimen.get());
  // The shape and the strides are one block, which vouches for both pointers before they are read.
  bool fits = array->data == view.buf && array->dimensions == 2 &&
              as_object(array->dtype) == attribute(specimen, "dtype").get() &&
              array->strides == array->shape + 2 &&
              std::equal(view.shape, view.shape + 2, array->shape) &&
              std::equal(view.strides, view.strides + 2, array->strides);
  PyBuffer_Release(&view);
  int writable = array->flags;
  Ref flags = attribute(specimen, "flags");
  return fits && flags && PyObject_SetAttrString(flags.get(), "writeable", Py_False) == 0 &&
         (writable ^ array->flags) == Ndarray::kWritable;
}

const ScalarClass* element_class(const Ndarray* array) {
  const ScalarClass* row = scalar_class(array->dtype->scalar);
  return row && row->identity == array->dtype->identity ? row : nullptr;
}

}  // namespace

void learn_numpy(PyObject* object) {
  if (has_looked || !is_numpys(Py_TYPE(object)) || PyErr_Occurred()) return;
  PyObject* module = PyDict_GetItemString(PyImport_GetModuleDict(), "numpy");
  PyObject* names = module && PyModule_Check(module) ? PyModule_GetDict(module) : nullptr;
  // While NumPy is being imported it has only some of its names.
  if (!names || !PyDict_GetItemString(names, "__array_namespace_info__")) return;
  has_looked = true;
  booleans[0] = PyDict_GetItemString(names, "False_");
  booleans[1] = PyDict_GetItemString(names, "True_");
  auto is_static = [](PyObject* one) { return one && is_numpys(Py_TYPE(one)); };
  PyTypeObject* type = class_named(names, "ndarray", sizeof(Ndarray));
  // Other series have other rules for mixing its scalars with Python's numbers.
  PyObject* version = PyDict_GetItemString(names, "__version__");
  bool fits = type && version && text_of(version).starts_with("2.") &&
              std::ranges::all_of(booleans, is_static) &&
              std::ranges::all_of(classes, [&](auto& row) { return verify_class(names, row); }) &&
              verify_booleans() && verify_array(type);
  PyErr_Clear();
  if (fits) ndarray = type;
}

bool is_ndarray(const PyTypeObject* type) { return type && type == ndarray; }

const ScalarClass* scalar_class(const PyTypeObject* type) {
  if (!ndarray) return nullptr;
  const ScalarClass* row = std::ranges::find(classes, type, &ScalarClass::type);
  return row == std::end(classes) ? nullptr : row;
}

const ScalarClass& scalar_class_coded(char code) {
  return *std::ranges::find(classes, code, &ScalarClass::code);
}

PyObject* numpy_bool(bool value) { return booleans[value]; }

uint8_t encode_form(PyObject* object) {
  const auto* array = as<Ndarray>(object);
  const ScalarClass* row = element_class(array);
  if (!row || array->dimensions > kMaxDimensions) return 1;
  return static_cast<uint8_t>((row - classes + 1) * (kMaxDimensions + 1) + array->dimensions);
}

ArrayForm decode_form(uint8_t byte) {
  size_t row = byte / (kMaxDimensions + 1);
  return {row && row <= std::size(classes) ? &classes[row - 1] : nullptr,
          byte % (kMaxDimensions + 1)};
}

bool has_gaps(PyObject* object) {
  const auto* array = as<Ndarray>(object);
  const ScalarClass* row = element_class(array);
  return row && array->dimensions && array->strides[array->dimensions - 1] != row->size;
}

int64_t index_value(PyObject* object) {
  int64_t value = 0;
  if (PyLong_Check(object) && !PyBool_Check(object))
    return int_value(object, value) ? value : INT64_MIN;
  const ScalarClass* row = scalar_class(Py_TYPE(object));
  if (!row || row->code == 'd' || row->code == '?') return INT64_MIN;
  int spare = 64 - 8 * row->size;
  auto bits = word_at<uint64_t>(object, kScalarValue) << spare;
  bool is_signed = row->code >= 'a';
  return is_signed ? static_cast<int64_t>(bits) >> spare : static_cast<int64_t>(bits >> spare);
}

// A narrower value is the start of the word, and the rest is padding.
PyObject* box_integer_scalar(PyTypeObject* type, int64_t value) {
  PyObject* scalar = must_allocate([=] { return type->tp_alloc(type, 0); });
  *reinterpret_cast<int64_t*>(as<char>(scalar) + kScalarValue) = value;
  return scalar;
}

PyObject* box_float_scalar(PyTypeObject* type, double value) {
  return box_integer_scalar(type, std::bit_cast<int64_t>(value));
}

}  // namespace ktjit::cpython
