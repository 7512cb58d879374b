// Characters, comparison, concatenation and formatting.
#include "cpython/sequences.h"
#include "cpython/tables.h"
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

bool lower_concatenation(Builder& b) {
  std::optional<int> local = local_being_extended(b);
  if (!local || b.operand(0) == b.operand(1)) {
    b.finish({b.quietly(&PyUnicode_Type)});
    return true;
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
    b.finish({b.quietly(&PyUnicode_Type)});
    return true;
  }
  PyTypeObject* type = b.type_of(value, 0);
  if (at.pops == 1 && type == &PyUnicode_Type) return true;
  if (at.pops == 1 && type == &PyLong_Type && index_operand(b, value, 0)) {
    b.finish({text_of_int(b, value)});
    return true;
  }
  bool quiet = (type == &PyFloat_Type || type == &PyUnicode_Type) &&
               (at.pops == 1 || is_plain_format(b.operand(1)));
  if (quiet) b.finish({b.quietly(&PyUnicode_Type)});
  return quiet;
}

}  // namespace ktjit::frontend
