#include "cpython/memory/heap.h"
//
#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>

#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/keys.h"
#include "cpython/objects/sequences.h"
#include "cpython/objects/tables.h"
#include "cpython/objects/text.h"
#include "support/exact_sum.h"

namespace ktjit::cpython {
namespace {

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

intptr_t other_order(PyObject* a, PyObject* b, int nesting);

[[gnu::always_inline]] inline intptr_t order_at(PyObject* a, PyObject* b, int nesting) {
  if (!is_compact_int(a) || !is_compact_int(b)) return other_order(a, b, nesting);
  return (compact_value(a) > compact_value(b)) - (compact_value(a) < compact_value(b));
}

[[gnu::noinline]] intptr_t other_order(PyObject* a, PyObject* b, int nesting) {
  PyTypeObject* type = Py_TYPE(a);
  auto compact = [](PyObject* number) { return is_compact_int(number) || PyBool_Check(number); };
  if (type == &PyTuple_Type && Py_IS_TYPE(b, type) && nesting < kMaxNesting) {
    for (Py_ssize_t i = 0; i < Py_SIZE(a) && i < Py_SIZE(b); i++) {
      PyObject* left = PyTuple_GET_ITEM(a, i);
      PyObject* right = PyTuple_GET_ITEM(b, i);
      if (intptr_t order = left == right ? 0 : order_at(left, right, nesting + 1)) return order;
    }
    return order_of(Py_SIZE(a), Py_SIZE(b));
  }
  if ((type == &PyFloat_Type || compact(a)) && (PyFloat_CheckExact(b) || compact(b))) {
    auto real = [&](PyObject* number) {
      return PyFloat_CheckExact(number) ? PyFloat_AS_DOUBLE(number) : double(compact_value(number));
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

PyObject* extreme_in(std::span<PyObject*> items, int64_t direction) {
  PyObject* best = nullptr;
  for (PyObject* item : items) {
    intptr_t order = best ? order_at(item, best, 0) : direction;
    if (order == kIncomparable) return nullptr;
    if (order == direction) best = item;
  }
  return best;
}

// The item sinks along the smaller children to a leaf, and rises again from there. Gives the old
// root, or the item itself if there is none.
PyObject* replace_root(std::span<PyObject*> heap, PyObject* item) {
  if (heap.empty()) return item;
  size_t place = 0;
  while (2 * place + 1 < heap.size()) {
    size_t child = 2 * place + 1;
    intptr_t order = child + 1 < heap.size() ? plain_order(heap[child], heap[child + 1]) : -1;
    if (order == kIncomparable) return nullptr;
    place = child + (order >= 0);
  }
  for (; place > 0; place = (place - 1) / 2) {
    intptr_t order = plain_order(item, heap[place]);
    if (order == kIncomparable) return nullptr;
    if (order >= 0) break;
  }
  for (; place > 0; place = (place - 1) / 2) std::swap(item, heap[place]);
  return std::exchange(heap[0], item);
}

// These hold all that they give in tuples of their own, until they die.
bool counts_through_tuples(PyTypeObject* type) {
  return std::ranges::any_of(
      std::array{"itertools.repeat", "itertools.combinations", "itertools.permutations",
                 "itertools.product"},
      [=](const char* name) { return is_library_type(type, name, "itertools"); });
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
    PyObject* list = unfilled_list(count);
    if (!list) return nullptr;
    PyObject** from = as<PyListObject>(sequence)->ob_item;
    PyObject** to = as<PyListObject>(list)->ob_item;
    for (Py_ssize_t i = 0; i < count; i++) to[i] = Py_NewRef(from[first + i * step]);
    return list;
  }
  if (step == 1 && PyTuple_CheckExact(sequence)) {
    auto [first, count] = select(Py_SIZE(sequence), start, stop, step);
    if (count == Py_SIZE(sequence)) return Py_NewRef(sequence);
    for (PyObject* item : std::span(items_of(sequence) + first, count)) Py_INCREF(item);
    PyObject* part = new_tuple(items_of(sequence) + first, count);
    // CPython tracks a slice whatever it holds.
    if (found.untracks_tuples && count) track(part);
    return part;
  }
  if (step == 1 && PyUnicode_CheckExact(sequence)) {
    auto [first, count] = select(PyUnicode_GET_LENGTH(sequence), start, stop, step);
    return substring(sequence, first, count);
  }
  if (step == 1 && PyByteArray_CheckExact(sequence)) {
    auto [first, count] = select(Py_SIZE(sequence), start, stop, step);
    return or_decline(
        PyByteArray_FromStringAndSize(PyByteArray_AS_STRING(sequence) + first, count));
  }
  if (step == 1 && PyBytes_CheckExact(sequence)) {
    auto [first, count] = select(Py_SIZE(sequence), start, stop, step);
    if (count == Py_SIZE(sequence)) return Py_NewRef(sequence);
    return or_decline(PyBytes_FromStringAndSize(PyBytes_AS_STRING(sequence) + first, count));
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
    PyObject** from = as<PyListObject>(source)->ob_item;
    for (Py_ssize_t i = count; i-- > 0;) {
      PyObject* old = std::exchange(items[i], Py_NewRef(from[i]));
      if (_Py_IsImmortal(old)) continue;
      if (!deferred && Py_REFCNT(old) > 1) {
        Py_DECREF(old);
      } else {
        deferred = release_and_report(old);
      }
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

PyObject* add_lists(PyObject* left, PyObject* right) {
  PyObject* sum = unfilled_list(Py_SIZE(left) + Py_SIZE(right));
  if (!sum) return nullptr;
  PyObject** next = items_of(sum);
  for (PyObject* part : {left, right}) {
    for (PyObject* item : std::span(items_of(part), Py_SIZE(part))) *next++ = Py_NewRef(item);
  }
  return sum;
}

bool grow_list(PyObject* list) {
  auto* object = as<PyListObject>(list);
  // The size that CPython's append would choose, which `sys.getsizeof` shows.
  size_t needed = Py_SIZE(list) + 1;
  size_t room = (needed + needed / 8 + 6) / 4 * 4;
  auto* items = static_cast<PyObject**>(small_block(room * sizeof(PyObject*)));
  if (items && object->ob_item) {
    copy_words(object->ob_item, Py_SIZE(list), items);
    free_items(object->ob_item);
  }
  if (!items)
    items = static_cast<PyObject**>(PyMem_Realloc(object->ob_item, room * sizeof(PyObject*)));
  if (!items) return false;
  object->ob_item = items;
  object->allocated = static_cast<Py_ssize_t>(room);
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

intptr_t plain_order(PyObject* a, PyObject* b) { return order_at(a, b, 0); }

PyObject* extreme_of(PyObject* sequence, int64_t direction) {
  return extreme_in({items_of(sequence), size_t(Py_SIZE(sequence))}, direction);
}

PyObject* extreme_among(int64_t direction, PyObject** items, intptr_t count) {
  return Py_XNewRef(extreme_in({items, size_t(count)}, direction));
}

PyObject* sum_of(PyObject* sequence) {
  std::span items(items_of(sequence), Py_SIZE(sequence));
  if (items.empty() || !PyFloat_CheckExact(items[0])) {
    int64_t total = 0;
    for (PyObject* item : items) {
      bool small = (PyLong_CheckExact(item) || PyBool_Check(item)) &&
                   _PyLong_IsCompact(as<PyLongObject>(item));
      if (!small || __builtin_add_overflow(total, compact_value(item), &total)) return nullptr;
    }
    return box_int(total);
  }
  // `sum` keeps the rounding errors apart, and adds them at the end.
  double total = 0;
  double error = 0;
  for (PyObject* item : items) {
    if (!PyFloat_CheckExact(item)) return nullptr;
    error += add_exactly(total, PyFloat_AS_DOUBLE(item));
  }
  return std::isfinite(error) ? box_float(total + error) : nullptr;
}

PyObject* copy_of(PyObject* sequence, PyTypeObject* type) {
  if (type == &PyTuple_Type && PyTuple_CheckExact(sequence)) return Py_NewRef(sequence);
  PyObject** items = items_of(sequence);
  PyObject* copy = (type == &PyTuple_Type ? new_tuple : new_list)(items, Py_SIZE(sequence));
  for (PyObject* item : std::span(items, Py_SIZE(sequence))) Py_INCREF(item);
  return copy;
}

intptr_t place_in(PyObject* sequence, PyObject* item, bool after_equals) {
  Py_ssize_t low = 0;
  for (Py_ssize_t high = Py_SIZE(sequence); low < high;) {
    Py_ssize_t middle = (low + high) / 2;
    intptr_t order = plain_order(item, items_of(sequence)[middle]);
    if (order == kIncomparable) return -1;
    (after_equals ? order < 0 : order <= 0) ? high = middle : low = middle + 1;
  }
  return low;
}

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
  PyObject* least =
      size < 0 ? nullptr : replace_root({items_of(heap), size_t(size)}, items_of(heap)[size]);
  if (least) Py_SET_SIZE(heap, size);
  return least;
}

PyObject* heap_replace(PyObject* heap, PyObject* item) {
  PyObject* least =
      Py_SIZE(heap) ? replace_root({items_of(heap), size_t(Py_SIZE(heap))}, item) : nullptr;
  if (least) Py_INCREF(item);
  return least;
}

PyObject* overflow_of(PyObject* deque, int64_t end) {
  bool is_full = Py_SIZE(deque) == word_at<Py_ssize_t>(deque, layout.deque_limit);
  return is_full ? PySequence_GetItem(deque, end) : Py_None;
}

bool steps_quietly(PyTypeObject* type) {
  return type == &PyUnicodeIter_Type || type == &PyByteArrayIter_Type ||
         type == &PyBytesIter_Type || type == &PyListRevIter_Type || type == found.ascii_iterator ||
         (type && counts_through_tuples(type));
}

PyObject* step_quietly(PyObject* iterator) {
  bool has_sequence = !PyType_HasFeature(Py_TYPE(iterator), Py_TPFLAGS_HEAPTYPE);
  PyObject* kept = has_sequence ? Py_XNewRef(as<SequenceIterator>(iterator)->sequence) : nullptr;
  PyObject* item = Py_TYPE(iterator)->tp_iternext(iterator);
  // At the end the iterator has let go of its container. If that has to die loudly, the interpreter
  // takes the step again, and finds the iterator ended.
  if (kept && release_and_report(kept)) return nullptr;
  return item ? item : PyErr_Occurred() ? or_decline(nullptr) : absent();
}

}  // namespace ktjit::cpython
