// ctypes. As in lowering.h, a function that gives false or null has emitted at most guards.
#pragma once

#include "cpython/foreign/ctypes.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {

// ctypes_data.cpp. Each declines a value that is not one of ctypes, or whose class is unknown.
cpython::CType rely_on_c_type(Builder& b, PyTypeObject* type);
// Whether instances come and go without running a finalizer.
bool depend_on_quiet_life(Builder& b, PyTypeObject* type);
// A number for the simple class with this code. What an int has beyond its width is to be ignored.
Instr* raw_c_value(Builder& b, char code, Value* value, int operand);
Value* c_value_of(Builder& b, Value* simple, const cpython::CType& kind);
Instr* length_of_c_array(Builder& b, Value* array);
bool load_c_item(Builder& b, Value* container, Value* key);
bool store_c_item(Builder& b, Value* container, Value* key, Value* value);
bool load_c_attribute(Builder& b, Value* owner);
bool store_c_attribute(Builder& b, Value* owner, Value* value);

// ctypes_calls.cpp
bool lower_foreign_call(Builder& b);

}  // namespace ktjit::frontend
