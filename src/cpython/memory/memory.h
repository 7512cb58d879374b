// Short paths for allocating and freeing objects.
#pragma once

#include <cstdint>
#include <vector>

#include "cpython/python.h"

namespace ktjit::cpython {

// Spare boxes, each with one reference and no value yet. Compiled code uses the pools directly.
struct BoxPool {
  static constexpr uint32_t kCapacity = 254;
  uint32_t count = 0;
  PyObject* boxes[kCapacity];
};
extern BoxPool float_pool;
extern BoxPool int_pool;  // each has room for a digit

void empty_pools();
// Whether start-up has recognized the allocator and the collector. If not, the API forms run.
bool knows_heap();

// Compiled code cannot raise MemoryError where it makes a box or a frame. A reserve covers those,
// and `on_shortage` then stops compiled code, so that the interpreter meets the next failure.
void keep_reserve(void (*on_shortage)());
void spend_reserve();

template <class Allocate>
auto must_allocate(Allocate&& allocate) {
  auto* block = allocate();
  while (!block) {
    spend_reserve();
    block = allocate();
  }
  return block;
}

// Whether a tool has put itself in front of the allocator, and so wants each object made in its
// place.
bool is_memory_traced();

PyObject* box_float(double value);
PyObject* box_int(int64_t value);
PyObject* box_wide(__int128 value);
PyObject* box_unsigned(uint64_t value);
// Replaces the int in `*slot`, in place if the slot is its only owner. Gives the new int, borrowed.
PyObject* replace_int(PyObject** slot, int64_t value);
// The value of an exact int that fits in 64 bits.
bool int_value(PyObject* object, int64_t& value);

// Of an exact int of any size.
int64_t low_bits(PyObject* object);
bool is_unsigned_word(PyObject* object);
bool is_two_to_the_64(PyObject* object);

// These take over the references in `items`.
PyObject* new_tuple(PyObject** items, intptr_t count);
PyObject* new_pair(PyObject* first, PyObject* second);
PyObject* new_triple(PyObject* first, PyObject* second, PyObject* third);
PyObject* new_list(PyObject** items, intptr_t count);
// Its items are the caller's to set. Null, with no error set, if memory is short.
PyObject* unfilled_list(intptr_t count);
PyObject* new_set(PyTypeObject* type);
// An instance with no fields set, of a class for which `is_plain_class` holds.
PyObject* new_instance(PyTypeObject* type);

// Whether instances are laid out as `object` is, plus slots and a managed dict, and have no
// finalizer. What holds for a class now may change with its attributes.
bool is_plain_class(PyTypeObject* type);
// The same for a subclass of tuple, whose instances hold nothing but their items.
bool is_plain_tuple_class(PyTypeObject* type);

// Drops a reference without running foreign code. From the first object whose death would run some,
// every further release is put off, so that they can later happen in their order.
void release_quietly(PyObject* object);
// As above, and true if anything is put off.
bool release_and_report(PyObject* object);
std::vector<PyObject*>& deferred_releases();
void release_deferred();

// Drops a reference as the interpreter would, by way of the short paths.
void release_now(PyObject* object);
// Whether dropping the last reference would be put off at once.
bool dies_loudly(PyObject* object);
// Whether dropping all these references would run no foreign code. It changes nothing.
bool would_release_quietly(PyObject** references, intptr_t count);

}  // namespace ktjit::cpython
