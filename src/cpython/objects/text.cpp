// Most strings are ASCII, whose header can be written and whose bytes can be copied directly.
#include "cpython/memory/heap.h"
//
#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <span>

#include "cpython/generic.h"
#include "cpython/objects/sequences.h"
#include "cpython/objects/text.h"

namespace ktjit::cpython {
namespace {

char* bytes_of(PyObject* ascii) { return as<char>(ascii) + sizeof(PyASCIIObject); }
bool is_ascii(PyObject* string) { return PyUnicode_IS_COMPACT_ASCII(string); }
std::string_view view_of(PyObject* ascii) {
  return {bytes_of(ascii), static_cast<size_t>(PyUnicode_GET_LENGTH(ascii))};
}

// A call to memcpy costs more than a few short moves, which may overlap.
char* copy_bytes(std::string_view from, char* to) {
  size_t size = from.size();
  auto both_ends = [&]<size_t Step>() {
    std::memcpy(to, from.data(), Step);
    std::memcpy(to + size - Step, from.data() + size - Step, Step);
  };
  if (size > 16) {
    std::memcpy(to, from.data(), size);
  } else if (size >= 8) {
    both_ends.operator()<8>();
  } else if (size >= 4) {
    both_ends.operator()<4>();
  } else if (size) {
    both_ends.operator()<1>();
    to[size / 2] = from[size / 2];
  }
  return to + size;
}

PyObject* unfilled_ascii(size_t length) {
  if (!length) return Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR);
  auto* string =
      as<PyASCIIObject>(allocate_leaf(&PyUnicode_Type, sizeof(PyASCIIObject) + length + 1));
  if (!string) return nullptr;
  string->length = static_cast<Py_ssize_t>(length);
  string->hash = -1;
  string->state = {.kind = PyUnicode_1BYTE_KIND, .compact = 1, .ascii = 1};
  bytes_of(as_object(string))[length] = 0;
  return as_object(string);
}

PyObject* fresh_ascii(std::string_view text) {
  PyObject* string = unfilled_ascii(text.size());
  if (string) copy_bytes(text, bytes_of(string));
  return string;
}

PyObject* ascii_text(std::string_view text) {
  return text.size() == 1 ? found.characters[uint8_t(text[0])] : fresh_ascii(text);
}

PyObject* join_parts(PyObject* separator, std::span<PyObject*> parts) {
  if (parts.size() < 2 || !is_ascii(separator) || !std::ranges::all_of(parts, is_ascii)) {
    return or_decline(_PyUnicode_JoinArray(separator, parts.data(), std::ssize(parts)));
  }
  std::string_view between = view_of(separator);
  size_t length = between.size() * (parts.size() - 1);
  for (PyObject* part : parts) length += PyUnicode_GET_LENGTH(part);
  PyObject* joined = unfilled_ascii(length);
  if (!joined) return nullptr;
  char* end = copy_bytes(view_of(parts[0]), bytes_of(joined));
  for (PyObject* part : parts.subspan(1)) end = copy_bytes(view_of(part), copy_bytes(between, end));
  return joined;
}

// Pads the digits of a number, and takes one that is too long as it is.
PyObject* lay_out(bool negative, std::string_view digits, NumberFormat format) {
  std::array<char, 384> buffer;
  char* start = buffer.end() - 128;
  char* end = start;
  size_t whole = format.groups ? std::min(digits.find_first_of(".%"), digits.size()) : 0;
  for (size_t i = 0; i < digits.size(); i++) {
    if (i && i < whole && (whole - i) % 3 == 0) *end++ = ',';
    *end++ = digits[i];
  }
  bool has_sign = negative || format.sign != '-';
  ptrdiff_t padding = std::max<ptrdiff_t>(format.width - (end - start) - has_sign, 0);
  ptrdiff_t after = format.align == '<' ? padding : format.align == '^' ? (padding + 1) / 2 : 0;
  auto pad = [&] { std::fill_n(start -= padding - after, padding - after, format.fill); };
  if (format.align == '=') pad();
  if (has_sign) *--start = negative ? '-' : format.sign;
  if (format.align != '=') pad();
  return ascii_text({start, std::fill_n(end, after, format.fill)});
}

}  // namespace

PyObject* character_at(PyObject* string, int64_t index) {
  return or_decline(PyUnicode_FromOrdinal(static_cast<int>(PyUnicode_READ_CHAR(string, index))));
}

intptr_t ordinal_of(PyObject* string) {
  return PyUnicode_GET_LENGTH(string) == 1 ? intptr_t{PyUnicode_READ_CHAR(string, 0)} : -1;
}

PyObject* substring(PyObject* string, intptr_t start, intptr_t count) {
  if (count && count == PyUnicode_GET_LENGTH(string)) return Py_NewRef(string);
  if (!count || is_ascii(string)) return ascii_text({bytes_of(string) + start, size_t(count)});
  return or_decline(PyUnicode_Substring(string, start, start + count));
}

PyObject* add_strings(PyObject* left, PyObject* right) {
  if (!is_ascii(left) || !is_ascii(right) || view_of(left).empty() || view_of(right).empty()) {
    return or_decline(PyUnicode_Concat(left, right));
  }
  PyObject* sum = unfilled_ascii(view_of(left).size() + view_of(right).size());
  if (sum) copy_bytes(view_of(right), copy_bytes(view_of(left), bytes_of(sum)));
  return sum;
}

PyObject* append_string(PyObject* left, PyObject* right) {
  PyUnicode_Append(&left, right);
  return left;
}

PyObject* concatenate(PyObject** parts, intptr_t count) {
  static PyObject* nothing = Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_STR);
  return join_parts(nothing, {parts, static_cast<size_t>(count)});
}

PyObject* join_strings(PyObject* separator, PyObject* sequence) {
  std::span parts(PySequence_Fast_ITEMS(sequence), Py_SIZE(sequence));
  auto is_string = [](PyObject* part) { return PyUnicode_CheckExact(part); };
  return std::ranges::all_of(parts, is_string) ? join_parts(separator, parts) : nullptr;
}

bool starts_with(PyObject* string, PyObject* prefix) {
  if (!is_ascii(string) || !is_ascii(prefix)) {
    return PyUnicode_Tailmatch(string, prefix, 0, PY_SSIZE_T_MAX, -1);
  }
  return (*bytes_of(string) == *bytes_of(prefix) || view_of(prefix).empty()) &&
         view_of(string).starts_with(view_of(prefix));
}

bool ends_with(PyObject* string, PyObject* suffix) {
  return is_ascii(string) && is_ascii(suffix)
             ? view_of(string).ends_with(view_of(suffix))
             : PyUnicode_Tailmatch(string, suffix, 0, PY_SSIZE_T_MAX, 1);
}

bool has_character(PyObject* string, intptr_t code) {
  if (!is_ascii(string)) return PyUnicode_FindChar(string, code, 0, PY_SSIZE_T_MAX, 1) >= 0;
  return code < 128 && view_of(string).find(static_cast<char>(code)) != std::string_view::npos;
}

bool has_substring(PyObject* string, PyObject* part) {
  if (intptr_t code = ordinal_of(part); code >= 0) return has_character(string, code);
  // Only CPython's search is sure to take linear time.
  constexpr size_t kShort = 128;
  if (is_ascii(string) && is_ascii(part) && view_of(string).size() < kShort) {
    return view_of(string).find(view_of(part)) != std::string_view::npos;
  }
  return must_allocate([=] { return generic::truth(PyUnicode_Contains(string, part)); }) == Py_True;
}

PyObject* split_string(PyObject* string, PyObject* separator) {
  bool at_space = Py_IsNone(separator);
  constexpr size_t kLongest = 512;
  if (!is_ascii(string) || view_of(string).size() > kLongest ||
      (!at_space && static_cast<size_t>(ordinal_of(separator)) >= 128)) {
    return or_decline(PyUnicode_Split(string, at_space ? nullptr : separator, -1));
  }
  std::string_view text = view_of(string);
  char mark = at_space ? ' ' : *bytes_of(separator);
  PyObject* pieces[kLongest + 1];
  intptr_t count = 0;
  for (size_t start = 0, end = 0; start <= text.size(); start = end + 1) {
    auto is_space = [](char code) { return _Py_ascii_whitespace[uint8_t(code)]; };
    end = (at_space ? std::find_if(text.begin() + start, text.end(), is_space)
                    : std::find(text.begin() + start, text.end(), mark)) -
          text.begin();
    if (at_space && end == start) continue;
    pieces[count++] =
        must_allocate([=] { return substring(string, intptr_t(start), intptr_t(end - start)); });
  }
  return new_list(pieces, count);
}

const uint8_t* character_classes() {
  static const auto table = [] {
    std::array<uint8_t, 256> classes{};
    for (Py_UCS4 code = 0; code < classes.size(); code++) {
      classes[code] =
          (Py_UNICODE_ISDIGIT(code) ? kDigit : 0) | (Py_UNICODE_ISALPHA(code) ? kAlpha : 0) |
          (Py_UNICODE_ISALNUM(code) ? kAlnum : 0) | (Py_UNICODE_ISSPACE(code) ? kSpace : 0) |
          (Py_UNICODE_ISUPPER(code) ? kUpper : 0) | (Py_UNICODE_ISLOWER(code) ? kLower : 0);
    }
    return classes;
  }();
  return table.data();
}

int64_t parse_int(PyObject* string) {
  int64_t value = 0;
  if (!is_ascii(string)) return INT64_MIN;
  std::string_view text = view_of(string);
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return text.size() <= 18 && error == std::errc() && end == text.end() ? value : INT64_MIN;
}

double parse_float(PyObject* string) {
  double value = 0;
  if (!is_ascii(string)) return NAN;
  std::string_view text = view_of(string);
  auto [end, error] = std::from_chars(text.begin(), text.end(), value, std::chars_format::fixed);
  return error == std::errc() && end == text.end() ? value : NAN;
}

std::optional<NumberFormat> parse_format(std::string_view text, bool for_float) {
  NumberFormat format;
  auto take = [&](std::string_view choices) {
    char first = !text.empty() && choices.find(text[0]) != choices.npos ? text[0] : '\0';
    text.remove_prefix(first != 0);
    return first;
  };
  auto number = [&] {
    int value = 0;
    while (char digit = value < 1000 ? take("0123456789") : '\0') value = value * 10 + digit - '0';
    return value;
  };
  if (text.size() > 1 && text[0] > 0 && std::string_view("<>^=").find(text[1]) != text.npos) {
    format.fill = text[0];
    text.remove_prefix(1);
  }
  char align = take("<>^=");
  if (align) format.align = align;
  if (char sign = take("+- ")) format.sign = sign;
  if (take("0")) {
    if (align) return std::nullopt;
    format.fill = '0', format.align = '=';
  }
  int width = number();
  format.groups = take(",");
  int precision = 6;
  if (for_float && take("."))
    precision = text.empty() || !std::isdigit(text[0]) ? INT_MAX : number();
  format.type = take(for_float ? "f%" : format.groups ? "d" : "dxXb");
  // Zeros in front of grouped digits get commas too.
  if (!text.empty() || width > 64 || precision > 20 || (for_float && !format.type) ||
      (format.groups && format.align == '=')) {
    return std::nullopt;
  }
  format.width = static_cast<uint8_t>(width);
  format.precision = static_cast<uint16_t>(precision);
  return format;
}

// CPython's own conversion checks for signals, which would run their handlers.
PyObject* decimal_text(int64_t value) {
  char digits[24];
  return fresh_ascii({digits, std::to_chars(digits, std::end(digits), value).ptr});
}

PyObject* format_int(int64_t value, NumberFormat format) {
  char digits[64];
  int base = format.type == 'b' ? 2 : format.type == 'x' || format.type == 'X' ? 16 : 10;
  uint64_t magnitude = value < 0 ? -static_cast<uint64_t>(value) : value;
  char* end = std::to_chars(digits, std::end(digits), magnitude, base).ptr;
  if (format.type == 'X') std::transform(digits, end, digits, [](char c) { return Py_TOUPPER(c); });
  return lay_out(value < 0, {digits, end}, format);
}

PyObject* format_float(double value, NumberFormat format) {
  char digits[48];
  if (format.type == '%') value *= 100;
  if (!(std::abs(value) < 1e20)) return nullptr;
  char* end = std::to_chars(digits, std::end(digits), std::abs(value), std::chars_format::fixed,
                            format.precision)
                  .ptr;
  if (format.type == '%') *end++ = '%';
  return lay_out(std::signbit(value), {digits, end}, format);
}

double round_to_digits(double value, int64_t count) {
  char digits[48];
  if (!(std::abs(value) < 1e20) || count < 0 || count > 20) return NAN;
  char* end =
      std::to_chars(digits, std::end(digits), value, std::chars_format::fixed, int(count)).ptr;
  std::from_chars(digits, end, value);
  return value;
}

}  // namespace ktjit::cpython
