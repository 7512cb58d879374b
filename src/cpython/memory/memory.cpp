#include "cpython/memory/heap.h"
//
#include <sys/mman.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "cpython/layout.h"
#include "cpython/memory/memory.h"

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
[[gnu::noinline]] PyObject* from_pool(BoxPool& pool, Make&& make) {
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

PyObject* new_int(int digits) {
  size_t size = offsetof(PyLongObject, long_value.ob_digit) + digits * sizeof(digit);
  return allocate_leaf(&PyLong_Type, size);
}

template <size_t Count = std::dynamic_extent>
[[gnu::always_inline]] inline PyObject* make_tuple(std::span<PyObject* const, Count> items) {
  bool is_tracked = !found.untracks_tuples;
#pragma GCC unroll 3
  for (PyObject* item : items) is_tracked = is_tracked || PyType_IS_GC(Py_TYPE(item));
  PyObject* tuple =
      allocate_collectable(&PyTuple_Type, offsetof(PyTupleObject, ob_item) + items.size_bytes(),
                           sizeof(PyGC_Head), is_tracked);
  Py_SET_SIZE(tuple, std::ssize(items));
  release::forget_hash(tuple);
  PyObject** to = as<PyTupleObject>(tuple)->ob_item;
  Count == std::dynamic_extent ? copy_words(items.data(), std::ssize(items), to)
                               : void(std::ranges::copy(items, to));
  return tuple;
}

}  // namespace

void empty_pools() {
  for (BoxPool* pool : {&float_pool, &int_pool}) {
    while (pool->count) end_life(pool->boxes[--pool->count]);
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
  PyObject* box =
      from_pool(float_pool, [] { return allocate_leaf(&PyFloat_Type, sizeof(PyFloatObject)); });
  as<PyFloatObject>(box)->ob_fval = value;
  return box;
}

PyObject* box_int(int64_t value) {
  if (is_small(value)) {
    return as_object(as<char>(found.smallest_int) + (value - found.small_int_low) * kIntStride);
  }
  if (magnitude(value) >= kDigitLimit) {
    return fill_int(must_allocate([=] { return new_int(digits_of(value)); }), value);
  }
  return fill_int(from_pool(int_pool, [] { return new_int(1); }), value);
}

PyObject* box_wide(__int128 value) {
  if (value == static_cast<int64_t>(value)) return box_int(static_cast<int64_t>(value));
  __uint128_t rest = value < 0 ? -static_cast<__uint128_t>(value) : value;
  int digits = 3 + (rest >> 3 * kDigitBits != 0) + (rest >> 4 * kDigitBits != 0);
  PyObject* box = must_allocate([=] { return new_int(digits); });
  _PyLongValue& number = as<PyLongObject>(box)->long_value;
  for (digit& one : std::span(number.ob_digit + 0, digits))
    one = std::exchange(rest, rest >> kDigitBits) & PyLong_MASK;
  number.lv_tag = TAG_FROM_SIGN_AND_SIZE(value < 0 ? -1 : 1, digits);
  return box;
}

PyObject* box_unsigned(uint64_t value) { return box_wide(value); }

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
  value = low_bits(object);
  Py_ssize_t digits = _PyLong_DigitCount(number);
  bool in_word =
      digits < 3 || (digits == 3 && number->long_value.ob_digit[2] < 1 << (64 - 2 * kDigitBits));
  return in_word && (value < 0) == _PyLong_IsNegative(number);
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
  return count ? make_tuple(std::span<PyObject* const>{items, static_cast<size_t>(count)})
               : Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_TUPLE);
}

PyObject* new_pair(PyObject* first, PyObject* second) {
  return make_tuple<2>(std::array{first, second});
}

PyObject* new_triple(PyObject* first, PyObject* second, PyObject* third) {
  return make_tuple<3>(std::array{first, second, third});
}

PyObject* unfilled_list(intptr_t count) {
  auto* items =
      static_cast<PyObject**>(count ? allocate_items(count * sizeof(PyObject*)) : nullptr);
  if (count && !items) return nullptr;
  auto* list = as<PyListObject>(allocate_tracked(&PyList_Type, sizeof(PyListObject)));
  list->ob_item = items;
  list->allocated = list->ob_base.ob_size = count;
  return as_object(list);
}

PyObject* new_list(PyObject** items, intptr_t count) {
  PyObject* list = must_allocate([=] { return unfilled_list(count); });
  copy_words(items, count, as<PyListObject>(list)->ob_item);
  return list;
}

PyObject* new_set(PyTypeObject* type) {
  auto* set = as<PySetObject>(allocate_tracked(type, sizeof(PySetObject)));
  fill_words(&set->fill, sizeof(PySetObject) - offsetof(PySetObject, fill), 0);
  set->mask = PySet_MINSIZE - 1;
  set->table = set->smalltable;
  set->hash = -1;
  return as_object(set);
}

PyObject* new_instance(PyTypeObject* type) {
  bool has_values = PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES);
  // CPython makes each of a class's first instances a little smaller than the one before.
  bool settled = !has_values || shared_keys(type)->dk_usable <= 1;
  if (!settled || !PyType_IS_GC(type) || !heap.collector || !heap.is_plain()) {
    return must_allocate([=] { return PyType_GenericAlloc(type, 0); });
  }
  size_t size = type->tp_basicsize + (has_values ? _PyInlineValuesSize(type) : 0);
  PyObject* object = allocate_tracked(type, size, _PyType_PreHeaderSize(type));
  fill_words(object + 1, size - sizeof(PyObject), 0);
  if (has_values) {
    PyDictValues* values = inline_values(object);
    values->capacity = static_cast<uint8_t>(shared_keys_usable_size(shared_keys(type)));
    values->embedded = values->valid = 1;
  }
  return object;
}

bool is_plain_class(PyTypeObject* type) {
  if (type->tp_finalize || type->tp_del || type->tp_alloc != PyType_GenericAlloc) return false;
  if (type->tp_dictoffset && !PyType_HasFeature(type, Py_TPFLAGS_INLINE_VALUES)) return false;
  while (type->tp_dealloc == found.instance_dealloc) type = type->tp_base;
  return type == &PyBaseObject_Type;
}

bool is_plain_tuple_class(PyTypeObject* type) {
  if (type->tp_finalize || type->tp_del || type->tp_dictoffset || type->tp_weaklistoffset ||
      type == &PyTuple_Type || type->tp_basicsize != PyTuple_Type.tp_basicsize)
    return false;
  while (type->tp_dealloc == found.instance_dealloc) type = type->tp_base;
  return type == &PyTuple_Type;
}

}  // namespace ktjit::cpython
