// Characters, comparison, concatenation and formatting.
#include "cpython/objects/tables.h"
#include "cpython/objects/text.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

const ir::Helper kEqual =
    helper<cpython::strings_equal>({.name = "strings_equal", .traits = ir::kValue});
const ir::Helper kOrder = helper<PyUnicode_Compare>({.name = "string_order", .traits = ir::kValue});
const ir::Helper kDecimal =
    helper<cpython::decimal_text>({.name = "decimal_text", .traits = ir::kOwned});
const ir::Helper kAppend = helper<cpython::append_string>(
    {.name = "append_string", .traits = ir::kOwned | ir::kFrees, .takes = 1});

PyObject* format_int(int64_t value, int64_t format) {
  return cpython::format_int(value, std::bit_cast<cpython::NumberFormat>(format));
}
PyObject* format_float(double value, int64_t format) {
  return cpython::format_float(value, std::bit_cast<cpython::NumberFormat>(format));
}

const ir::Helper kFormatInt = helper<format_int>({.name = "format_int", .traits = ir::kOwned});
const ir::Helper kFormatFloat =
    helper<format_float>({.name = "format_float", .traits = ir::kOwned});
const ir::Helper kAdd = helper<cpython::add_strings>({.name = "add_strings", .traits = ir::kOwned});
const ir::Helper kConcatenate =
    helper<cpython::concatenate>({.name = "concatenate", .traits = ir::kOwned, .array_from = 0});
const ir::Helper kHasSubstring =
    helper<cpython::has_substring>({.name = "has_substring", .traits = ir::kValue});
const ir::Helper kHasCharacter =
    helper<cpython::has_character>({.name = "has_character", .traits = ir::kValue});

bool give_text(Builder& b, Instr* text) {
  b.guard(Cond::Ne, text, b.null());
  b.finish({b.object(text, &PyUnicode_Type)});
  return true;
}

bool format_number(Builder& b, Value* number, const Value* specification) {
  PyObject* text = specification->constant;
  if (!text || !PyUnicode_CheckExact(text) || cpython::text_of(text).empty()) return false;
  if (number->type != &PyFloat_Type &&
      (number->type != &PyLong_Type || !index_operand(b, number, 0))) {
    return false;
  }
  for (bool as_float : {false, true}) {
    auto format = cpython::parse_format(cpython::text_of(text), as_float);
    if (!format || (!as_float && number->type == &PyFloat_Type)) continue;
    return give_text(b, b.call(as_float ? kFormatFloat : kFormatInt,
                               {as_float ? b.raw_float(number) : number->raw,
                                b.integer(std::bit_cast<int64_t>(*format))}));
  }
  return false;
}

// `text += more` on a local extends the string in place, or a loop of those would be quadratic.
std::optional<int> local_being_extended(Builder& b) {
  const Unit& unit = b.frame->unit;
  const Instruction& next = unit.bytecode.instructions[b.frame->index + 1];
  bool stores = next.opcode == Opcode::StoreFast || next.opcode == Opcode::StoreLoadFast;
  if (!stores || b.path.slots[b.frame->local(next.arg)].value != b.operand(0)) return std::nullopt;
  return next.arg;
}

// Formats of floats and strings that need no locale, and so run no foreign code.
bool is_plain_format(const Value* spec) {
  return spec->constant && PyUnicode_CheckExact(spec->constant) &&
         !cpython::text_of(spec->constant).ends_with('n');
}

}  // namespace

void guard_ascii(Builder& b, Value* string) {
  if (string->constant && PyUnicode_IS_COMPACT_ASCII(string->constant)) return;
  Instr* state = b.load(Rep::Int, {string->object, layout.string.state, 0, nullptr, ir::Width::U8});
  Instr* mask = b.integer(layout.string.ascii_mask);
  b.guard(Cond::Eq, b.arithmetic(Op::And, state, mask), mask);
}

Value* character(Builder& b, Instr* code) {
  Instr* object = b.load(Rep::Object, {b.address(found.characters), 0, 0, code});
  object->flags |= ir::kImmortal;
  return b.object(object, &PyUnicode_Type);
}

Instr* character_code(Builder& b, const Value* value) {
  if (value->type != &PyUnicode_Type) return nullptr;
  if (value->constant) {
    intptr_t code = cpython::ordinal_of(value->constant);
    return code < 0 ? nullptr : b.integer(code);
  }
  const Instr* object = value->object;
  bool from_table = object->op == Op::Load && object->inputs[0] == b.address(found.characters);
  return from_table ? object->inputs[1] : nullptr;
}

Instr* compare_strings(Builder& b, Cond cond, Value* left, Value* right) {
  Instr* first = character_code(b, left);
  Instr* second = character_code(b, right);
  if (first && second) return b.compare(cond, first, second);
  if (cond != Cond::Eq && cond != Cond::Ne) {
    return b.compare(cond, b.call(kOrder, {left->object, right->object}), b.integer(0));
  }
  Instr* equal = left->constant && right->constant
                     ? b.integer(cpython::strings_equal(left->constant, right->constant))
                     : b.call(kEqual, {left->object, right->object});
  return b.compare(cond == Cond::Eq ? Cond::Ne : Cond::Eq, equal, b.integer(0));
}

Value* text_of_int(Builder& b, Value* number) {
  Instr* text = b.call(kDecimal, {b.raw_int(number)});
  b.guard(Cond::Ne, text, b.null(), Reason::Service);
  return b.object(text, &PyUnicode_Type);
}

Instr* find_in_string(Builder& b, Value* string, Value* part) {
  Instr* code = character_code(b, part);
  return b.narrow(
      b.call(code ? kHasCharacter : kHasSubstring, {string->object, code ? code : part->object}),
      {0, 1});
}

bool lower_concatenation(Builder& b) {
  std::optional<int> local = local_being_extended(b);
  if (!local || b.operand(0) == b.operand(1)) {
    return give_text(b, b.call(kAdd, {b.operand(0)->object, b.operand(1)->object}));
  }
  std::vector<Value*> operands = b.pop(2);
  b.path.slots[b.frame->local(*local)] = {b.absent()};
  Instr* joined = b.call(kAppend, {operands[0]->object, operands[1]->object});
  b.guard_that(b.compare(Cond::Ne, joined, b.null()), Reason::Finished,
               b.state(ir::State::Mode::Raise, {}));
  b.push(b.object(joined, &PyUnicode_Type));
  return true;
}

bool lower_format(Builder& b) {
  const Instruction& at = b.at();
  Value* value = b.operand(0);
  if (b.site().trouble) return false;
  if (at.opcode == Opcode::BuildString) {
    std::vector<Instr*> parts;
    for (int i = 0; i < at.pops; i++) parts.push_back(b.box(b.operand(i)));
    return give_text(b, b.call(kConcatenate, parts));
  }
  PyTypeObject* type = b.type_of(value, 0);
  if (at.pops == 1 && type == &PyUnicode_Type) return true;
  if (at.pops == 1 && type == &PyLong_Type && index_operand(b, value, 0)) {
    b.finish({text_of_int(b, value)});
    return true;
  }
  if (at.pops == 2 && format_number(b, value, b.operand(1))) return true;
  bool quiet = (type == &PyFloat_Type || type == &PyUnicode_Type) &&
               (at.pops == 1 || is_plain_format(b.operand(1)));
  if (quiet) b.finish({b.quietly(&PyUnicode_Type)});
  return quiet;
}

}  // namespace ktjit::frontend
