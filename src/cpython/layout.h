// Where compiled code finds things in CPython's objects.
#pragma once

#include <cstdint>

#include "cpython/python.h"

namespace ktjit::cpython {

struct Layout {
  // Byte offsets, by object.
  struct {
    int breaker, recursion, frame, stack_top, stack_limit, stack_chunk, chunk_data, handled;
    // Where there is one: the frame up to which a sampling profiler has read the stack. Leaving it
    // makes that the frame below, and is counted.
    int profiled, profiled_count;
  } thread;
  struct {
    int code, previous, function, globals, builtins, locals, object, position, depth, flags, slots;
  } frame;
  struct {
    int frame, state, handled, handled_link;  // the last is within `handled`
  } generator;
  struct {
    int frame_size, instructions;
  } code;
  struct {
    int code, globals, builtins, defaults, closure, entry;
  } function;
  struct {
    int capacity, size, valid, items, dict, key_count;
  } values;
  struct {
    int flags, unusable, manager, manager_flags, manager_released;  // the second and last are masks
    int data, is_read_only, dimensions, format, shape, strides;
  } view;
  struct {
    int length, state, ascii_data, ascii_mask;
  } string;
  int type, size, float_value, int_tag, int_digits, list_items, list_allocated, tuple_items;
  int bytes_data, bytearray_data, array_items, array_descriptor, cell_value;
  int dict_size, dict_watchers, set_size, module_dict, method_function, method_self;
  int builtin_definition, builtin_self, descriptor_definition, holder_container;
  int iterator_index, iterator_sequence, range_next, range_step, range_remaining, range_start;
  int enumerate_index, enumerate_iterator, enumerate_result, zip_iterators, zip_result,
      zip_is_strict;
  int deque_limit;
  int type_indexing;  // where there are cursors: the field that is set if a class is stepped by one

  bool tagged_slots;        // a slot's lowest bit marks an immortal object, and alone an empty slot
  int immortal_flag;        // the byte of an object whose lowest bit is that mark
  bool releases_backwards;  // locals and arguments are released last to first
  bool overwritten_locals_survive;
  bool untracks_dicts;       // a dict of atoms hides from the collector until a store changes that
  int placeholder_watchers;  // the bits of the dict watchers that only look for placeholders
};
extern const Layout layout;

// What can only be found at run time, because it moves between micro releases or builds.
struct Discoveries {
  PyObject* smallest_int = nullptr;  // the cached ints follow it, `kIntStride` bytes apart
  int64_t small_int_low = 0;
  int64_t small_int_high = 0;
  PyObject* characters[256] = {};
  PyObject* builtin_hash = nullptr;
  void* empty_keys = nullptr;        // what every new dict starts with
  void* eval_hook = nullptr;         // the word that is non-null while a PEP 523 hook is set
  void* const* allocator = nullptr;  // the word that a memory profiler replaces
  void* usual_allocator = nullptr;
  int64_t* total_references = nullptr;  // in a debug build
  vectorcallfunc stock_vectorcall = nullptr;
  const uint8_t* function_watchers = nullptr;  // a bit for each, where that has been found
  vectorcallfunc method_vectorcall = nullptr;
  vectorcallfunc own_vectorcall = nullptr;
  destructor instance_dealloc = nullptr;
  PyTypeObject* ascii_iterator = nullptr;
  bool untracks_tuples = false;         // a tuple of atoms is born hidden from the collector
  PyTypeObject* placeholder = nullptr;  // what a lazy import binds, until the name is first read
};
extern Discoveries found;

constexpr int kIntStride = 32;
constexpr int kDigitBits = 30;

bool has_known_sizes();
// Fills `found` and checks `layout` against live objects. Says what does not fit, or gives null.
const char* verify_layout();

inline bool is_placeholder(PyObject* object) {
  return object && Py_TYPE(object) == found.placeholder;
}

// The word at this offset in an object.
template <class T = PyObject*>
T word_at(PyObject* object, int offset) {
  return *reinterpret_cast<T*>(as<char>(object) + offset);
}

// The name of an extension module, which is the same in every release. Empty for other modules.
std::string_view extension_name(PyObject* module);
// Whether `type` is the class of this name in an extension module of the standard library.
bool is_library_type(PyTypeObject* type, std::string_view name, std::string_view module);
bool is_array_type(PyTypeObject* type);
bool is_deque_type(PyTypeObject* type);
bool is_default_dict_type(PyTypeObject* type);
// Of an array or a view. Such an iterator holds its buffer as that of a list holds the list.
bool iterates_numbers(PyTypeObject* type);
// Of a view that is open and has one dimension, or else null.
const Py_buffer* flat_buffer(PyObject* view);
char array_type_code(PyObject* array);

}  // namespace ktjit::cpython
