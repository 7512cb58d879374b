// Operations on exact strings that run no foreign code. Those that give an object give null, with
// no error set, where they decline. Each gives a cached or an old object wherever CPython does.
#pragma once

#include <cstdint>
#include <optional>

#include "cpython/python.h"

namespace ktjit::cpython {

PyObject* character_at(PyObject* string, int64_t index);
intptr_t ordinal_of(PyObject* string);
// The bounds lie within the string.
PyObject* substring(PyObject* string, intptr_t start, intptr_t count);

PyObject* add_strings(PyObject* left, PyObject* right);
// Takes over `left`, and extends it in place if it has no other owner. May fail with MemoryError.
PyObject* append_string(PyObject* left, PyObject* right);
// As an f-string puts its parts together.
PyObject* concatenate(PyObject** parts, intptr_t count);
// Of a list or a tuple. It declines unless all items are strings.
PyObject* join_strings(PyObject* separator, PyObject* sequence);

bool starts_with(PyObject* string, PyObject* prefix);
bool ends_with(PyObject* string, PyObject* suffix);
bool has_substring(PyObject* string, PyObject* part);
bool has_character(PyObject* string, intptr_t code);
// With None for a separator, at white space.
PyObject* split_string(PyObject* string, PyObject* separator);

// What `str.isdigit` and its like say of each character up to 255, as bits.
enum CharacterClass : uint8_t {
  kDigit = 1,
  kAlpha = 2,
  kAlnum = 4,
  kSpace = 8,
  kUpper = 16,
  kLower = 32
};
const uint8_t* character_classes();

// The least int unless the text is a sign and at most 18 digits.
int64_t parse_int(PyObject* string);
// NaN unless the text is a sign, digits and a point.
double parse_float(PyObject* string);

// The common format specifications for numbers, in one word.
struct NumberFormat {
  char fill = ' ';
  char align = '>';
  char sign = '-';
  char type = 'd';
  bool groups = false;
  uint8_t width = 0;
  uint16_t precision = 6;
};
std::optional<NumberFormat> parse_format(std::string_view specification, bool for_float);
PyObject* decimal_text(int64_t value);
PyObject* format_int(int64_t value, NumberFormat format);
PyObject* format_float(double value, NumberFormat format);
// As `round` with that many digits after the point. NaN if it declines.
double round_to_digits(double value, int64_t digits);

}  // namespace ktjit::cpython
