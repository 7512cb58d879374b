// Numbers in `bytes`, `bytearray`, `array.array` and `memoryview`, read and written without boxes.
#include <cfloat>

#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

using ir::Width;

// By type code. An unsigned word is an ordinary number until one with its top bit set is seen.
constexpr Element kElements[] = {
    {'B', Rep::Int, Width::U8, 0, UINT8_MAX},
    {'b', Rep::Int, Width::I8, INT8_MIN, INT8_MAX},
    {'H', Rep::Int, Width::U16, 0, UINT16_MAX},
    {'h', Rep::Int, Width::I16, INT16_MIN, INT16_MAX},
    {'I', Rep::Int, Width::U32, 0, UINT32_MAX},
    {'i', Rep::Int, Width::I32, INT32_MIN, INT32_MAX},
    {'L', Rep::Int, Width::Word, 0},
    {'l', Rep::Int, Width::Word},
    {'Q', Rep::Int, Width::Word, 0},
    {'q', Rep::Int, Width::Word},
    {'N', Rep::Int, Width::Word, 0},
    {'n', Rep::Int, Width::Word},
    {'f', Rep::Float, Width::F32},
    {'d', Rep::Float, Width::Word},
};

bool is_unsigned_word(const Element& element) {
  return element.width == Width::Word && element.low == 0;
}

// Only foreign code can release a view, and nothing else about it changes.
Instr* view_field(Builder& b, Instr* view, int offset, Width width = Width::Word) {
  return b.load(Rep::Int, {view, offset, heap::kWorld, nullptr, width});
}

void guard_flat_view(Builder& b, Instr* view) {
  const auto& fields = layout.view;
  Instr* flags = view_field(b, view, fields.flags, Width::I32);
  b.guard(Cond::Eq, b.arithmetic(Op::And, flags, b.integer(fields.unusable)), b.integer(0));
  Instr* shared =
      view_field(b, view_field(b, view, fields.manager), fields.manager_flags, Width::I32);
  b.guard(Cond::Eq, b.arithmetic(Op::And, shared, b.integer(fields.manager_released)),
          b.integer(0));
  b.guard(Cond::Eq, view_field(b, view, fields.dimensions, Width::I32), b.integer(1));
}

void guard_elements(Builder& b, Instr* view, const Element& element) {
  guard_flat_view(b, view);
  // The code, and the end of the format after it.
  Instr* format = view_field(b, view, layout.view.format);
  b.guard(Cond::Eq, view_field(b, format, 0, Width::U8), b.integer(element.code), Reason::Type);
  b.guard(Cond::Eq, view_field(b, format, 1, Width::U8), b.integer(0));
}

Address view_element(Builder& b, Instr* view, const Element& element, Instr* index) {
  guard_elements(b, view, element);
  Instr* data = view_field(b, view, layout.view.data);
  Instr* stride = view_field(b, view_field(b, view, layout.view.strides), 0);
  if (b.site().has(jit::kStrided)) {
    return {b.arithmetic(Op::Add, data, b.arithmetic(Op::Mul, index, stride)),
            0,
            heap::kBuffers,
            nullptr,
            element.width,
            true};
  }
  b.guard(Cond::Eq, stride, b.integer(1 << ir::log2_size(element.width)));
  return {data, 0, heap::kBuffers, index, element.width, true};
}

Address element_address(Builder& b, Value* buffer, const Element& element, Instr* index) {
  Instr* object = buffer->object;
  if (buffer->type == &PyMemoryView_Type) return view_element(b, object, element, index);
  if (buffer->type == &PyBytes_Type) return {object, layout.bytes_data, 0, index, element.width};
  bool array = buffer->type != &PyByteArray_Type;
  if (array) {
    Instr* descriptor = b.load(Rep::Int, {object, layout.array_descriptor});
    b.guard(Cond::Eq, b.load(Rep::Int, {descriptor, 0, 0, nullptr, Width::U8}),
            b.integer(element.code), Reason::Type);
  }
  int data = array ? layout.array_items : layout.bytearray_data;
  return {b.load(Rep::Int, {object, data, heap::kListShape}), 0, heap::kBuffers, index,
          element.width};
}

}  // namespace

const Element* element_coded(char code) {
  const Element* found = std::ranges::find(kElements, code, &Element::code);
  return found == std::end(kElements) ? nullptr : found;
}

const Element* element_of(const Builder& b, PyTypeObject* type) {
  if (type == &PyBytes_Type || type == &PyByteArray_Type) return kElements;
  bool coded =
      type == &PyMemoryView_Type ? !b.site().trouble : type && cpython::is_array_type(type);
  return coded && !b.site().has(jit::kMixedDetail)
             ? element_coded(static_cast<char>(b.site().detail))
             : nullptr;
}

void guard_view(Builder& b, Value* view) {
  guard_elements(b, view->object, *element_of(b, view->type));
}

Instr* length_of_view(Builder& b, Value* view) {
  guard_flat_view(b, view->object);
  return view_field(b, view_field(b, view->object, layout.view.shape), 0);
}

Value* load_element(Builder& b, const Element& element, const Address& address) {
  Instr* raw = b.load(element.rep, address);
  if (is_unsigned_word(element) && b.site().has(jit::kHugeInt)) return from_unsigned(b, raw);
  if (element.rep == Rep::Int) b.guard_within(raw, element.low, element.high);
  return b.number(raw);
}

Value* element_at(Builder& b, Value* buffer, Instr* index) {
  const Element& element = *element_of(b, buffer->type);
  return load_element(b, element, element_address(b, buffer, element, index));
}

Instr* raw_element(Builder& b, const Element& element, Value* value, int operand) {
  if (is_unsigned_word(element) && (is_wide(value) || b.site().has(jit::kHugeOperand))) {
    return b.type_of(value, operand) == &PyLong_Type ? unsigned_word(b, value) : nullptr;
  }
  bool from_float = element.rep == Rep::Float && b.type_of(value, operand) == &PyFloat_Type;
  Instr* raw = from_float ? b.raw_float(value) : index_operand(b, value, operand);
  if (!raw || element.rep == Rep::Float) return raw ? b.raw_float(value) : nullptr;
  b.guard_within(raw, element.low, element.high);
  return raw;
}

bool store_element(Builder& b, Value* buffer, Instr* index, Value* value) {
  const Element& element = *element_of(b, buffer->type);
  Instr* raw = raw_element(b, element, value, 0);
  if (!raw) return false;
  if (buffer->type == &PyMemoryView_Type) {
    b.guard(Cond::Eq, view_field(b, buffer->object, layout.view.is_read_only, Width::I32),
            b.integer(0));
    // Releases differ in what they make of a number that is too large.
    if (element.width == Width::F32)
      b.guard(Cond::Le, b.emit(Op::FAbs, Rep::Float, {raw}), b.real(FLT_MAX));
  }
  b.store(element_address(b, buffer, element, index), raw);
  b.finish({});
  return true;
}

}  // namespace ktjit::frontend
