// The classes, data and functions of ctypes. Nothing here runs foreign code, except the calls.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "cpython/python.h"

namespace ktjit::cpython {

// No header declares these. Every class is `Other` until an instance has borne them out.
struct CData {
  PyObject base;
  char* memory;
  int owns_memory;
  PyObject* whole;  // what this is a part of
  Py_ssize_t size;
  Py_ssize_t length;
  Py_ssize_t index;  // in the whole
  PyObject* kept;
  alignas(16) char small[16];
};

struct CFunction {
  CData data;
  PyObject* callback[2];
  // Where these four are null, the class has them.
  PyObject* converters;
  PyObject* parameters;
  PyObject* result;
  PyObject* result_check;
  PyObject* error_check;
  PyObject* directions;
};

constexpr int kThreadError = offsetof(PyThreadState, current_exception);

// Checks the layouts against this object, if it is one of ctypes.
void learn_ctypes(PyObject* object);

// Whether `base` is the class whose destructor frees this object, which then lets go of its whole
// and of nothing else.
bool is_bare_c_data(PyObject* object, const PyTypeObject* base);

struct CType {
  enum class Kind : uint8_t { Other, Simple, Array, Pointer, Record, Function };

  Kind kind = Kind::Other;
  char code = 0;                 // of a simple class in the machine's byte order
  bool unwraps = false;          // reading one gives a Python value, and not an instance
  bool is_final = false;         // its size is settled
  PyTypeObject* root = nullptr;  // the class written in C that it derives from
  PyTypeObject* item = nullptr;  // of an array or a pointer
  Py_ssize_t size = 0;
  Py_ssize_t length = 0;
};
CType c_type_of(PyTypeObject* type);

// A field of a structure or a union that is made of whole bytes.
struct CField {
  PyTypeObject* type;
  int offset;
  int index;
};
std::optional<CField> c_field_of(PyObject* descriptor);

// An instance that shares the memory of `whole`. Null if memory is short.
PyObject* new_c_part(PyTypeObject* type, PyObject* whole, char* memory, Py_ssize_t index);

// What a function was declared to take and give. It keeps none of these classes alive.
struct CSignature {
  static constexpr int kMaxParameters = 14;
  static constexpr int kMaxReals = 8;
  struct Parameter {
    PyTypeObject* type = nullptr;
    const PyMethodDef* converter = nullptr;
    bool operator==(const Parameter&) const = default;
  };

  PyTypeObject* type = nullptr;  // of the function itself
  PyObject* result = nullptr;    // a class or None
  std::array<Parameter, kMaxParameters> parameters{};
  int count = 0;
  bool has_own_parameters = false;
  bool has_own_result = false;
  bool holds_gil = false;
  bool swaps_errno = false;

  bool operator==(const CSignature&) const = default;
};
// Nothing for a function whose call runs converters or checks that are not those of ctypes.
std::optional<CSignature> c_signature_of(PyObject* function);

// The address that a parameter of this class would pass. `code` is that of the class.
constexpr intptr_t kNoAddress = -1;
intptr_t address_argument(PyObject* value, PyTypeObject* declared, intptr_t code);
// The thread's private copy of errno, or null if ctypes has yet to make it.
int* private_errno();

// A C++ function that makes a call. It takes the function object, whether to hold the GIL, the
// private errno or null, and an array: `words` integer arguments, then the bits of `reals` others.
// It has failed if the thread has an error afterwards.
struct CCaller {
  enum class Result : uint8_t { Word, Double, Single, Object };

  const void* address;
  int words;
  int reals;
};
// One with room for so many arguments. `Object` is for `c_char_p`, `c_void_p` and pointer classes.
CCaller c_caller(CCaller::Result result, int words, int reals);

}  // namespace ktjit::cpython
