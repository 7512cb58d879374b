// The generic form of each instruction: what it means for any operands. Each runs as an escape,
// with its frame current and complete.
#pragma once

#include "cpython/code/bytecode.h"

namespace ktjit::cpython::generic {

using Form = PyObject*(const Instruction& instruction, PyObject** words);

template <PyObject* (*Function)(PyObject*)>
PyObject* unary(const Instruction& /*instruction*/, PyObject** words) {
  return Function(words[0]);
}

// generic/names.cpp
Form load_global, store_global, delete_global, load_name, store_name, delete_name, load_locals,
    load_build_class, delete_cell, load_from_dict_or_cell, load_from_dict_or_globals, import_name,
    import_from, make_function, set_function_attribute;

// generic/values.cpp
Form binary, to_bool, compare, contains, intrinsic, intrinsic2, subscript, store_subscript,
    delete_subscript, load_slice, store_slice, build_map, build_set, build_string, list_append,
    list_extend, set_add, set_update, map_add, dict_update, dict_merge, unpack, convert_value,
    format, get_length, match_class, match_keys, has_type_flag;

// attributes.cpp
Form load_attr, load_method, store_attr, delete_attr, load_super;

// generic/control.cpp. `next_item` gives absent() at the end. `send` gives the value, and leaves in
// the first word whether the receiver has finished.
Form next_item, send, get_delegate, get_awaitable, get_async_iterator, get_async_next,
    end_async_for, cleanup_throw, raise, raise_again, reraise, push_handled, pop_handled,
    match_exception, match_exception_group, exit_with_error;

// The end of `load_global`, for the value that it has found or null.
PyObject* give_global(const Instruction& instruction, PyObject** words, PyObject* value);

// The result of a form that pushes nothing, from a C API status.
inline PyObject* done(int status) { return status < 0 ? nullptr : Py_None; }

inline PyObject* truth(int status) { return status < 0 ? nullptr : status ? Py_True : Py_False; }

}  // namespace ktjit::cpython::generic
