#include "cpython/internal.h"
//
#include <algorithm>
#include <charconv>
#include <cstring>

#include "cpython/layout.h"
#include "cpython/memory.h"
#include "cpython/sequences.h"
#include "cpython/tables.h"

namespace ktjit::cpython {
namespace {

PyObject* or_decline(PyObject* result) {
  if (!result) PyErr_Clear();
  return result;
}

PyObject** items_of(PyObject* sequence) { return PySequence_Fast_ITEMS(sequence); }

struct Selection {
  Py_ssize_t start, count;
};

inline Selection select(Py_ssize_t length, int64_t start, int64_t stop, int64_t step) {
  int64_t first = step < 0 ? -1 : 0;
  int64_t last = length + first;
  auto place = [&](int64_t bound, int64_t open) {
    return bound == kOpenBound ? open : std::clamp(bound < 0 ? bound + length : bound, first, last);
  };
  start = place(start, step < 0 ? last : first);
  stop = place(stop, step < 0 ? first : last);
  int64_t span = step < 0 ? start - stop : stop - start;
  if (span <= 0) return {start, 0};
  return {start, step == 1 || step == -1 ? span : (span - 1) / std::abs(step) + 1};
}

PyObject* slice_by_object(PyObject* sequence, int64_t start, int64_t stop, int64_t step) {
  auto bound = [](int64_t value) { return Ref(value == kOpenBound ? Py_None : box_int(value)); };
  Ref slice(PySlice_New(bound(start).get(), bound(stop).get(), bound(step).get()));
  return slice ? PyObject_GetItem(sequence, slice.get()) : nullptr;
}

template <class T>
intptr_t order_of(T a, T b) {
  return a < b ? -1 : a > b ? 1 : a == b ? 0 : kIncomparable;
}

intptr_t order_at(PyObject* a, PyObject* b, int nesting) {
  PyTypeObject* type = Py_TYPE(a);
  auto compact = [](PyObject* number) {
    return PyLong_CheckExact(number) && _PyLong_IsCompact(as<PyLongObject>(number));
  };
  auto value = [](PyObject* number) { return _PyLong_CompactValue(as<PyLongObject>(number)); };
  if (compact(a) && compact(b)) return order_of(value(a), value(b));
  if (type == &PyTuple_Type && Py_IS_TYPE(b, type) && nesting < 8) {
    for (Py_ssize_t i = 0; i < Py_SIZE(a) && i < Py_SIZE(b); i++) {
      PyObject* left = PyTuple_GET_ITEM(a, i);
      PyObject* right = PyTuple_GET_ITEM(b, i);
      if (intptr_t order = left == right ? 0 : order_at(left, right, nesting + 1)) return order;
    }
    return order_of(Py_SIZE(a), Py_SIZE(b));
  }
  if ((type == &PyFloat_Type || compact(a)) && (PyFloat_CheckExact(b) || compact(b))) {
    auto real = [&](PyObject* number) {
      return PyFloat_CheckExact(number) ? PyFloat_AS_DOUBLE(number) : double(value(number));
    };
    return order_of(real(a), real(b));
  }
  if (type == &PyUnicode_Type && Py_IS_TYPE(b, type)) return PyUnicode_Compare(a, b);
  int64_t left = 0;
  int64_t right = 0;
  bool wide =
      type == &PyLong_Type && Py_IS_TYPE(b, type) && int_value(a, left) && int_value(b, right);
  return wide ? order_of(left, right) : kIncomparable;
}

}  // namespace

PyObject* run_quietly(const Instruction& instruction, PyObject** words) {
  return or_decline(instruction.generic(instruction, words));
}

PyObject* slice_of(PyObject* sequence, int64_t start, int64_t stop, int64_t step) {
  if (step == kOpenBound) step = 1;
  if (step == 0) return nullptr;
  if (PyList_CheckExact(sequence)) {
    auto [first, count] = select(Py_SIZE(sequence), start, stop, step);
    PyObject* list = or_decline(PyList_New(count));
    for (Py_ssize_t i = 0; list && i < count; i++) {
      PyList_SET_ITEM(list, i, Py_NewRef(PyList_GET_ITEM(sequence, first + i * step)));
    }
    return list;
  }
  if (step == 1 && PyUnicode_CheckExact(sequence)) {
    auto [first, count] = select(PyUnicode_GET_LENGTH(sequence), start, stop, step);
    if (count) return or_decline(PyUnicode_Substring(sequence, first, first + count));
  }
  return or_decline(slice_by_object(sequence, start, stop, step));
}

intptr_t assign_slice(PyObject* list, int64_t start, int64_t stop, PyObject* source) {
  auto [first, count] = select(Py_SIZE(list), start, stop, 1);
  if (source == list) return -1;
  PyObject** items = items_of(list) + first;
  if (count == Py_SIZE(source)) {
    // No foreign code runs in between, so nobody sees the new items arrive one by one.
    bool deferred = false;
    for (Py_ssize_t i = count; i-- > 0;) {
      PyObject* old = std::exchange(items[i], Py_NewRef(PyList_GET_ITEM(source, i)));
      if (!_Py_IsImmortal(old)) deferred = release_and_report(old);
    }
    return deferred;
  }
  PyObject* removed = or_decline(PyList_GetSlice(list, first, first + count));
  if (!removed) return -1;
  bool failed = PyList_SetSlice(list, first, first + count, source) < 0;
  if (failed) PyErr_Clear();
  bool deferred = release_and_report(removed);
  return failed ? -1 : deferred;
}

bool grow_list(PyObject* list) {
  if (PyList_Append(list, Py_None) < 0) return or_decline(nullptr);
  Py_SET_SIZE(list, Py_SIZE(list) - 1);
  return true;
}

intptr_t list_insert(PyObject* list, int64_t index, PyObject* item) {
  Py_ssize_t size = Py_SIZE(list);
  if (size >= as<PyListObject>(list)->allocated && !grow_list(list)) return -1;
  index = std::clamp<int64_t>(index < 0 ? index + size : index, 0, size);
  PyObject** items = items_of(list);
  std::move_backward(items + index, items + size, items + size + 1);
  items[index] = Py_NewRef(item);
  Py_SET_SIZE(list, size + 1);
  return 0;
}

PyObject* list_remove_at(PyObject* list, int64_t index) {
  Py_ssize_t size = Py_SIZE(list);
  if (index < 0) index += size;
  if (index < 0 || index >= size) return nullptr;
  PyObject** items = items_of(list);
  PyObject* item = items[index];
  std::move(items + index + 1, items + size, items + index);
  Py_SET_SIZE(list, size - 1);
  return item;
}

intptr_t index_of(PyObject* sequence, PyObject* item) {
  auto is_cached = [](PyObject* object) {
    return static_cast<uintptr_t>(as<char>(object) - as<char>(found.smallest_int)) <=
           static_cast<uintptr_t>((found.small_int_high - found.small_int_low) * kIntStride);
  };
  bool cached = is_cached(item);
  PyObject** items = items_of(sequence);
  for (Py_ssize_t i = 0; i < Py_SIZE(sequence); i++) {
    if (items[i] == item) return i;
    if (cached && is_cached(items[i])) continue;
    if (int same = plain_equal(items[i], item)) return same == 1 ? i : -1;
  }
  return Py_SIZE(sequence);
}

bool holds_only_strings(PyObject* sequence) {
  return std::all_of(items_of(sequence), items_of(sequence) + Py_SIZE(sequence),
                     [](PyObject* item) { return PyUnicode_CheckExact(item); });
}

PyObject* character_at(PyObject* string, int64_t index) {
  return or_decline(PyUnicode_FromOrdinal(static_cast<int>(PyUnicode_READ_CHAR(string, index))));
}

intptr_t ordinal_of(PyObject* string) {
  return PyUnicode_GET_LENGTH(string) == 1 ? intptr_t{PyUnicode_READ_CHAR(string, 0)} : -1;
}

// CPython's own conversion checks for signals, which would run their handlers.
PyObject* decimal_text(int64_t value) {
  char digits[24];
  char* end = std::to_chars(digits, std::end(digits), value).ptr;
  PyObject* text = or_decline(PyUnicode_New(end - digits, 127));
  if (text) std::copy(digits, end, static_cast<char*>(PyUnicode_DATA(text)));
  return text;
}

PyObject* append_string(PyObject* left, PyObject* right) {
  PyUnicode_Append(&left, right);
  return left;
}

intptr_t plain_order(PyObject* a, PyObject* b) { return order_at(a, b, 0); }

// The heap functions find every move before they make one, so that they can still decline.
intptr_t heap_push(PyObject* heap, PyObject* item) {
  Py_ssize_t size = Py_SIZE(heap);
  Py_ssize_t place = size;
  for (; place > 0; place = (place - 1) / 2) {
    intptr_t order = plain_order(item, PyList_GET_ITEM(heap, (place - 1) / 2));
    if (order == kIncomparable) return -1;
    if (order >= 0) break;
  }
  if (list_insert(heap, size, item) < 0) return -1;
  PyObject** items = items_of(heap);
  for (Py_ssize_t at = size; at > place; at = (at - 1) / 2)
    std::swap(items[at], items[(at - 1) / 2]);
  return 0;
}

PyObject* heap_pop(PyObject* heap) {
  Py_ssize_t size = Py_SIZE(heap) - 1;
  if (size < 0) return nullptr;
  PyObject** items = items_of(heap);
  // The last item sinks along the smaller children to a leaf, and rises again from there.
  Py_ssize_t place = 0;
  while (2 * place + 1 < size) {
    Py_ssize_t child = 2 * place + 1;
    intptr_t order = child + 1 < size ? plain_order(items[child], items[child + 1]) : -1;
    if (order == kIncomparable) return nullptr;
    place = child + (order >= 0);
  }
  for (; place > 0; place = (place - 1) / 2) {
    intptr_t order = plain_order(items[size], items[place]);
    if (order == kIncomparable) return nullptr;
    if (order >= 0) break;
  }
  PyObject* carried = items[size];
  for (; place > 0; place = (place - 1) / 2) std::swap(carried, items[place]);
  std::swap(carried, items[0]);
  Py_SET_SIZE(heap, size);
  return carried;
}

bool steps_quietly(PyTypeObject* type) {
  return type == &PySetIter_Type || type == &PyUnicodeIter_Type || type == &PyByteArrayIter_Type ||
         type == &PyBytesIter_Type || type == &PyListRevIter_Type || type == found.ascii_iterator;
}

PyObject* step_quietly(PyObject* iterator) {
  PyObject* container = Py_IS_TYPE(iterator, &PySetIter_Type)
                            ? as<ContainerHolder>(iterator)->container
                            : as<SequenceIterator>(iterator)->sequence;
  PyObject* kept = Py_XNewRef(container);
  PyObject* item = Py_TYPE(iterator)->tp_iternext(iterator);
  // At the end the iterator has let go of its container. If that has to die loudly, the interpreter
  // takes the step again, and finds the iterator ended.
  if (kept && release_and_report(kept)) return nullptr;
  return item ? item : PyErr_Occurred() ? or_decline(nullptr) : absent();
}

}  // namespace ktjit::cpython
