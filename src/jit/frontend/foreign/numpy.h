// NumPy. As in lowering.h, a function that gives false or null has emitted at most guards. Each
// declines a value whose class is unknown, or is not one that it is for.
#pragma once

#include "cpython/foreign/ndarrays.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {

// numpy_arrays.cpp
Instr* length_of_ndarray(Builder& b, Value* array);
bool load_from_ndarray(Builder& b, Value* array, Value* key);
bool store_in_ndarray(Builder& b, Value* array, Value* key, Value* value);

// numpy_scalars.cpp
Value* make_scalar(Builder& b, const cpython::ScalarClass& kind, Instr* raw);
// The Python int or float with the value of a scalar that is not a bool.
Value* plain_number(Builder& b, Value* scalar);
// The same, or else the value itself.
Value* as_number(Builder& b, Value* value);
Instr* truth_of_scalar(Builder& b, Value* scalar);
// One operand may be a Python number.
Value* operate_on_scalars(Builder& b, cpython::Operator op, Value* left, Value* right);
Value* compare_scalars(Builder& b, Cond cond, Value* left, Value* right);
Value* negate_scalar(Builder& b, Value* scalar);
Value* magnitude_of_scalar(Builder& b, Value* scalar);

}  // namespace ktjit::frontend
