#include "cpython/internal.h"
//
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "cpython/layout.h"
#include "cpython/memory.h"

namespace ktjit::cpython {

BoxPool float_pool;
BoxPool int_pool;

namespace {

constexpr size_t kReserveSize = size_t{4} << 20;
void* reserve = nullptr;
void (*report_shortage)() = nullptr;

constexpr uint32_t kRefill = 16;
constexpr int64_t kDigitLimit = int64_t{1} << kDigitBits;

template <class Make>
PyObject* from_pool(BoxPool& pool, Make&& make) {
  if (!pool.count) {
    // Filled from the back, so that boxes are handed out in the order of their addresses.
    for (uint32_t i = kRefill; i-- > 0;) pool.boxes[i] = must_allocate(make);
    pool.count = kRefill;
  }
  return pool.boxes[--pool.count];
}

bool is_small(int64_t value) {
  return value >= found.small_int_low && value <= found.small_int_high;
}

uint64_t magnitude(int64_t value) { return value < 0 ? -static_cast<uint64_t>(value) : value; }

int digits_of(int64_t value) {
  return (static_cast<int>(std::bit_width(magnitude(value))) + kDigitBits - 1) / kDigitBits;
}

PyObject* fill_int(PyObject* box, int64_t value) {
  _PyLongValue& number = as<PyLongObject>(box)->long_value;
  digit* digits = number.ob_digit;
  for (uint64_t rest = magnitude(value); rest; rest >>= kDigitBits) *digits++ = rest & PyLong_MASK;
  number.lv_tag = TAG_FROM_SIGN_AND_SIZE(value < 0 ? -1 : 1, digits - number.ob_digit);
  return box;
}

// A collectable object with `prefix` bytes before it, zeroed, or null if the API has to make it
// because a collection is due.
PyObject* allocate_young(PyTypeObject* type, size_t prefix, size_t size) {
  Discoveries::Generation* young = found.young;
  if (!young || young->count >= young->threshold) return nullptr;
  auto* block = static_cast<char*>(PyObject_Malloc(prefix + size));
  if (!block) return nullptr;
  young->count++;
  auto* words = reinterpret_cast<uint64_t*>(block);
  // A loop of known stores beats a call to memset at these sizes; `volatile` keeps it a loop.
  for (size_t i = 0; i < (prefix + size) / 8; i++) *static_cast<volatile uint64_t*>(words + i) = 0;
  auto* object = reinterpret_cast<PyObject*>(block + prefix);
  object->ob_refcnt = 1;
  object->ob_type = type;
  return object;
}

}  // namespace

void empty_pools() {
  for (BoxPool* pool : {&float_pool, &int_pool}) {
    while (pool->count) Py_DECREF(pool->boxes[--pool->count]);
  }
}

void keep_reserve(void (*on_shortage)()) {
  report_shortage = on_shortage;
  if (reserve) return;
  reserve = mmap(nullptr, kReserveSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (reserve == MAP_FAILED) reserve = nullptr;
}

void spend_reserve() {
  if (!reserve) Py_FatalError("out of memory");
  if (PyErr_ExceptionMatches(PyExc_MemoryError)) PyErr_Clear();
  munmap(std::exchange(reserve, nullptr), kReserveSize);
  report_shortage();
}

PyObject* box_float(double value) {
  PyObject* box = from_pool(float_pool, [] { return PyFloat_FromDouble(0); });
  as<PyFloatObject>(box)->ob_fval = value;
  return box;
}

PyObject* box_int(int64_t value) {
  if (is_small(value)) {
    return as_object(as<char>(found.smallest_int) + (value - found.small_int_low) * kIntStride);
  }
  if (magnitude(value) >= kDigitLimit) {
    return must_allocate([=] { return PyLong_FromLongLong(value); });
  }
  return fill_int(from_pool(int_pool, [] { return PyLong_FromLong(kDigitLimit - 1); }), value);
}

PyObject* box_unsigned(uint64_t value) {
  return must_allocate([=] { return PyLong_FromUnsignedLongLong(value); });
}

PyObject* replace_int(PyObject** slot, int64_t value) {
  PyObject* old = *slot;
  if (Py_REFCNT(old) == 1 && !is_small(value) &&
      digits_of(value) <= _PyLong_DigitCount(as<PyLongObject>(old))) {
    return fill_int(old, value);
  }
  *slot = box_int(value);
  release_quietly(old);
  return *slot;
}

bool int_value(PyObject* object, int64_t& value) {
  auto* number = as<PyLongObject>(object);
  if (_PyLong_IsCompact(number)) {
    value = _PyLong_CompactValue(number);
    return true;
  }
  int overflow = 0;
  value = PyLong_AsLongLongAndOverflow(object, &overflow);
  return !overflow;
}

int64_t low_bits(PyObject* object) {
  const auto* number = as<PyLongObject>(object);
  uint64_t bits = 0;
  for (Py_ssize_t i = std::min<Py_ssize_t>(_PyLong_DigitCount(number), 3); i-- > 0;) {
    bits = bits << kDigitBits | number->long_value.ob_digit[i];
  }
  return static_cast<int64_t>(_PyLong_IsNegative(number) ? -bits : bits);
}

bool is_unsigned_word(PyObject* object) {
  const auto* number = as<PyLongObject>(object);
  Py_ssize_t digits = _PyLong_DigitCount(number);
  return !_PyLong_IsNegative(number) &&
         (digits < 3 ||
          (digits == 3 && number->long_value.ob_digit[2] < 1 << (64 - 2 * kDigitBits)));
}

bool is_two_to_the_64(PyObject* object) {
  return !_PyLong_IsNegative(as<PyLongObject>(object)) && _PyLong_NumBits(object) == 65 &&
         !low_bits(object);
}

PyObject* new_tuple(PyObject** items, intptr_t count) {
  PyObject* tuple = must_allocate([=] { return PyTuple_New(count); });
  for (intptr_t i = 0; i < count; i++) PyTuple_SET_ITEM(tuple, i, items[i]);
  return tuple;
}

PyObject* new_list(PyObject** items, intptr_t count) {
  PyObject* list = must_allocate([=] { return PyList_New(count); });
  for (intptr_t i = 0; i < count; i++) PyList_SET_ITEM(list, i, items[i]);
  return list;
}

PyObject* new_set() {
  return must_allocate([] { return PySet_New(nullptr); });
}

PyObject* new_instance(PyTypeObject* type) {
  bool has_values = PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES);
  // CPython makes each of a class's first instances a little smaller than the one before.
  bool settled = !has_values || shared_keys(type)->dk_usable <= 1;
  if (settled && PyType_IS_GC(type)) {
    size_t size = type->tp_basicsize + (has_values ? _PyInlineValuesSize(type) : 0);
    if (PyObject* object = allocate_young(type, _PyType_PreHeaderSize(type), size)) {
      Py_INCREF(type);
      if (has_values) {
        PyDictValues* values = inline_values(object);
        values->capacity = static_cast<uint8_t>(shared_keys_usable_size(shared_keys(type)));
        values->embedded = values->valid = 1;
      }
      PyObject_GC_Track(object);
      return object;
    }
  }
  return must_allocate([=] { return PyType_GenericAlloc(type, 0); });
}

bool is_plain_class(PyTypeObject* type) {
  if (type->tp_finalize || type->tp_del || type->tp_alloc != PyType_GenericAlloc) return false;
  if (type->tp_dictoffset && !PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES)) return false;
  while (type->tp_dealloc == found.instance_dealloc) type = type->tp_base;
  return type == &PyBaseObject_Type;
}

bool is_plain_tuple_class(PyTypeObject* type) {
  if (type->tp_finalize || type->tp_del || type->tp_dictoffset || type == &PyTuple_Type)
    return false;
  while (type->tp_dealloc == found.instance_dealloc) type = type->tp_base;
  return type == &PyTuple_Type;
}

}  // namespace ktjit::cpython
