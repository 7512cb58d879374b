#include "jit/recorder.h"

#include "cpython/foreign/ndarrays.h"
#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/generators.h"
#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/attributes.h"
#include "cpython/objects/library.h"
#include "cpython/objects/tables.h"
#include "jit/frontend/builtins/table.h"

namespace ktjit::jit {
namespace {

using namespace cpython;

bool overflows(Operator op, int64_t a, int64_t b) {
  int64_t result = 0;
  switch (op) {
    case Operator::Add: return __builtin_add_overflow(a, b, &result);
    case Operator::Subtract: return __builtin_sub_overflow(a, b, &result);
    case Operator::Multiply: return __builtin_mul_overflow(a, b, &result);
    case Operator::LeftShift: return b > 63 || (b >= 0 && (a << b) >> b != a);
    default: return false;
  }
}

// Whether this is a buffer of unsigned words, and the one at `index` has its top bit set.
bool is_huge_element(PyObject* buffer, int64_t index) {
  const Py_buffer* view = PyMemoryView_Check(buffer) ? flat_buffer(buffer) : nullptr;
  char code = view                             ? view->format[0]
              : is_array_type(Py_TYPE(buffer)) ? array_type_code(buffer)
                                               : '\0';
  if (code != 'Q' && code != 'L' && code != 'N') return false;
  Ref element(PySequence_GetItem(buffer, index));
  int64_t value = 0;
  if (!element) PyErr_Clear();
  return element && !int_value(element.get(), value);
}

bool is_named(PyObject* callable, std::string_view name) {
  return PyCFunction_Check(callable) && as<PyCFunctionObject>(callable)->m_ml->ml_name == name;
}

class Observation {
 public:
  // The operands are in the frame's slots from `first` on.
  Observation(Environment& environment, Unit& unit, int index, Frame* frame, int first)
      : environment_(environment),
        tree_(environment.tree()),
        unit_(unit),
        at_(unit.bytecode.instructions[index]),
        site_(unit.sites[index]),
        frame_(frame),
        first_(first) {}

  bool run() {
    uint32_t before = site_.facts;
    unit_.sites_seen += !site_.has(kSeen);
    site_.facts |= kSeen;
    site_.runs += site_.runs < UINT8_MAX;
    dispatch();
    return news_ || site_.facts != before;
  }

 private:
  PyObject* operand(int i) const { return peek_slot(frame_, first_ + i); }
  void note(uint32_t fact, bool happened = true) { site_.facts |= happened ? fact : 0; }

  template <class Row>
  Row& row(Vector<Row>& table, uint16_t& index) {
    if (!index) {
      index = static_cast<uint16_t>(table.size());
      table.emplace_back();
    }
    return table[index];
  }

  void note_detail(int detail) {
    note(kMixedDetail, (site_.detail && site_.detail != detail) || detail > UINT8_MAX);
    site_.detail = static_cast<uint8_t>(detail);
  }

  void note_type(int place, PyObject* object) {
    ktree::TypeSet& types = row(unit_.operands, site_.operands)[place];
    if (types.open) return;
    if (ktree::ClassNode* node = tree_.class_node(Py_TYPE(object))) {
      news_ |= types.add(node->id);
    } else {
      news_ = types.open = true;
    }
  }

  void note_value(int place, PyObject* object) {
    if (object == absent()) return;
    note_type(place, object);
    int64_t value = 0;
    if (PyLong_CheckExact(object)) {
      note(kHugeInt | kHugeOperand, !int_value(object, value));
      note(kBeyondWord, site_.has(kHugeInt) && !is_unsigned_word(object));
      note(kWideInt, value >= 1 << kDigitBits || value <= -(1 << kDigitBits));
    } else if (PyUnicode_CheckExact(object)) {
      note(kNonAscii, !PyUnicode_IS_COMPACT_ASCII(object));
    } else if (is_array_type(Py_TYPE(object))) {
      note_detail(array_type_code(object));
    } else if (PyMemoryView_Check(object)) {
      const Py_buffer* buffer = flat_buffer(object);
      note_detail(buffer && buffer->format[0] && !buffer->format[1] ? buffer->format[0] : '?');
      note(kStrided, buffer && buffer->strides[0] != buffer->itemsize);
    } else {
      learn_ctypes(object);
      learn_numpy(object);
    }
  }

  void note_operands() {
    for (int i = 0; i < std::min(at_.reads, 4); i++) note_value(i, operand(i));
  }

  static bool small_value(PyObject* object, int64_t& value) {
    return PyLong_CheckExact(object) && int_value(object, value);
  }

  void note_sign(PyObject* object) {
    int64_t value = 0;
    if (small_value(object, value)) note(value < 0 ? kNegative : kPositive);
  }

  void note_dying(PyObject* object, int owners = 1) {
    note(kLoud, object && Py_REFCNT(object) <= owners && dies_loudly(object));
  }

  void note_replaced(int place, PyObject* old) {
    bool empty = !old || old == absent();
    note(empty ? kOldEmpty : kOldFilled);
    if (empty) return;
    note(kOldMortal, !is_immortal(old));
    note_type(place, old);
    note_dying(old);
  }

  Target classify_foreign(const CSignature& signature) {
    ForeignTarget target{signature};
    std::vector<PyTypeObject*> classes{signature.type};
    if (signature.result != Py_None) classes.push_back(as<PyTypeObject>(signature.result));
    for (int i = 0; i < signature.count; i++) classes.push_back(signature.parameters[i].type);
    for (size_t i = 0; i < classes.size(); i++) {
      ktree::ClassNode* node = tree_.class_node(classes[i]);
      if (!node) return {};
      target.classes[i] = node->id;
    }
    auto& known = unit_.foreign_targets;
    auto id = static_cast<uint32_t>(std::ranges::find(known, target) - known.begin());
    if (id == known.size()) known.push_back(target);
    return {.kind = Target::Kind::Foreign, .id = id};
  }

  Target classify(PyObject* object) {
    using enum Target::Kind;
    bool bound = PyMethod_Check(object);
    PyObject* function = bound ? PyMethod_GET_FUNCTION(object) : object;
    if (PyFunction_Check(function)) {
      Unit* unit = environment_.unit(function);
      return {.kind = bound ? BoundFunction : Function, .id = unit ? unit->id : 0};
    }
    if (PyGen_CheckExact(object) || PyCoro_CheckExact(object)) {
      Frame* frame = resumable_frame(object, Py_None);
      Unit* unit = frame ? environment_.unit(code_of(frame), globals_of(frame)) : nullptr;
      return unit ? Target{.kind = Generator, .id = unit->id} : Target{};
    }
    if (PyType_Check(object)) {
      ktree::ClassNode* node = tree_.class_node(as<PyTypeObject>(object));
      return node ? Target{.kind = Class, .id = node->id} : Target{};
    }
    if (PyModule_CheckExact(object)) {
      ktree::Namespace* node = tree_.module_node(PyModule_GetDict(object));
      return node ? Target{.kind = Module, .id = node->id} : Target{};
    }
    if (auto signature = c_signature_of(object)) return classify_foreign(*signature);
    return frontend::identify_builtin(object);
  }

  void note_target(PyObject* object) {
    if (unit_.targets[site_.targets].open) return;
    Target target = classify(object);
    news_ |= row(unit_.targets, site_.targets).add(target);
  }

  void binary() {
    note_operands();
    note_index(operand(1));
    int64_t a = 0;
    int64_t b = 0;
    if (small_value(operand(0), a) && small_value(operand(1), b)) {
      note(kHugeInt, overflows(static_cast<Operator>(at_.arg % kOperatorCount), a, b));
    }
  }

  void note_index(PyObject* key) {
    note_sign(key);
    int64_t value = scalar_class(Py_TYPE(key)) ? index_value(key) : 0;
    note(kNegative, value < 0 && value != INT64_MIN);
  }

  void look_into_ndarray(PyObject* array, PyObject* key) {
    note_detail(encode_form(array));
    note(kStrided, has_gaps(array));
    for (int i = 0; PyTuple_CheckExact(key) && i < Py_SIZE(key); i++) {
      note_value(3, PyTuple_GET_ITEM(key, i));
      note_index(PyTuple_GET_ITEM(key, i));
    }
  }

  // Gives what is there now, if a quiet look can tell.
  PyObject* look_into(PyObject* container, PyObject* key) {
    note_index(key);
    bool subscript = at_.opcode == Opcode::Subscript || at_.opcode == Opcode::StoreSubscript;
    if (subscript && is_ndarray(Py_TYPE(container))) look_into_ndarray(container, key);
    int64_t index = 0;
    if (PyList_CheckExact(container) && small_value(key, index)) {
      if (index < 0) index += Py_SIZE(container);
      return index >= 0 && index < Py_SIZE(container) ? PyList_GET_ITEM(container, index) : nullptr;
    }
    if (small_value(key, index)) note(kHugeInt, is_huge_element(container, index));
    if (PyAnySet_CheckExact(container)) note(kOddKey, hash_of(key) == kNoHash);
    if (!PyDict_Check(container)) return nullptr;
    intptr_t entry = dict_find(container, key);
    if (entry <= kDeclined && at_.opcode == Opcode::Subscript &&
        is_default_dict_type(Py_TYPE(container))) {
      note(kMixedDetail, !Ref(default_value(container)));
    }
    // Only the key's class can tell whether it is there.
    note(kOldEmpty | kOldFilled, entry == kDeclined);
    note(entry == kDeclined ? kOddKey : entry == kMissing ? kOldEmpty : kOldFilled);
    return entry > kDeclined ? *reinterpret_cast<PyObject**>(entry) : nullptr;
  }

  void attribute(PyObject* owner) {
    if (at_.opcode == Opcode::LoadAttr || at_.opcode == Opcode::LoadMethod) {
      note(kOddKey, !(at_.pushes == 2 ? peek_method : peek_attribute)(owner, at_.object));
    }
    if (PyType_Check(owner) || PyModule_CheckExact(owner)) return note_target(owner);
    note(kNoValues,
         PyType_HasFeature(Py_TYPE(owner), Py_TPFLAGS_INLINE_VALUES) && !has_valid_values(owner));
    note(kOwnDict, has_dict_object(owner));
    PyObject* own = at_.opcode == Opcode::LoadAttr ? find_in_instance(owner, at_.object) : nullptr;
    if (own) note(own == absent() ? kOldEmpty : kOldFilled);
  }

  void store_attribute() {
    PyObject* owner = operand(1);
    attribute(owner);
    if (c_type_of(Py_TYPE(owner)).root) note_value(0, operand(0));
    if (unit_.operands[site_.operands][1].open) return;
    Attribute field = attribute_for_store(Py_TYPE(owner), at_.object);
    if (field.kind == Attribute::Kind::Slot ||
        (field.kind == Attribute::Kind::Field && has_valid_values(owner))) {
      note_replaced(2, word_at(owner, field.offset));
    }
  }

  void call() {
    PyObject* callable = operand(0);
    PyObject* self = operand(1);
    bool steps = at_.arg == 1 && is_named(callable, "next") && PyGen_CheckExact(operand(2));
    note_target(steps ? operand(2) : callable);
    note(self == absent() ? kWithoutSelf : kWithSelf);
    if (PyFunction_Check(callable) || PyMethod_Check(callable)) return;
    if (PyCFunction_Check(callable) && PyCFunction_GET_SELF(callable)) {
      self = PyCFunction_GET_SELF(callable);
    } else if (self == absent()) {
      self = callable;
    }
    note_value(0, self);
    for (int i = 0; i < std::min(at_.arg, 3); i++) note_value(i + 1, operand(i + 2));
    if (at_.arg) look_into(self, operand(2));
    bool hashes = is_memoizer(Py_TYPE(callable)) || is_named(callable, "hash");
    for (int i = 0; hashes && i < at_.arg; i++) note(kOddKey, hash_of(operand(i + 2)) == kNoHash);
    if (at_.arg == 3) note_sign(operand(4));
  }

  void stepped(PyObject* object) {
    PyTypeObject* type = Py_TYPE(object);
    note(kPinned, Py_REFCNT(object) > 1);
    if (type == &PyRangeIter_Type) note(kPinned, word_at<intptr_t>(object, layout.range_step) != 1);
    bool numbers = iterates_numbers(type);
    if (!numbers && type != &PyListIter_Type && type != &PyTupleIter_Type &&
        type != found.ascii_iterator)
      return;
    PyObject* sequence = word_at(object, layout.iterator_sequence);
    note(kPinned,
         !sequence || (!numbers && PyType_HasFeature(Py_TYPE(sequence), Py_TPFLAGS_HEAPTYPE)));
    if (!sequence || !numbers) return;
    note_value(3, sequence);
    note(kHugeInt, is_huge_element(sequence, word_at<int64_t>(object, layout.iterator_index)));
  }

  void iterator(PyObject* object) {
    note_value(0, object);
    stepped(object);
    if (PyGen_CheckExact(object) || PyCoro_CheckExact(object)) note_target(object);
    std::span<PyObject*> inner;
    PyObject* enumerated =
        Py_IS_TYPE(object, &PyEnum_Type) ? word_at(object, layout.enumerate_iterator) : nullptr;
    if (enumerated) inner = {&enumerated, 1};
    if (Py_IS_TYPE(object, &PyZip_Type)) {
      PyObject* iterators = word_at(object, layout.zip_iterators);
      inner = {as<PyTupleObject>(iterators)->ob_item, static_cast<size_t>(Py_SIZE(iterators))};
      note(kStrict, word_at<int>(object, layout.zip_is_strict));
    }
    for (int place = 1; PyObject* one : inner) {
      if (place < 3) note_value(place++, one);
      stepped(one);
    }
  }

  void name() {
    ktree::Namespace* globals = tree_.module_node(unit_.globals);
    if (!globals || (at_.opcode != Opcode::LoadGlobal && at_.opcode != Opcode::StoreGlobal &&
                     !unit_.names_are_global)) {
      return;
    }
    // From now on the edge counts changes, so a counter diverges before anything relies on it.
    globals->binding(at_.object);
    if (at_.pops) note_replaced(1, find_name(globals->dict, at_.object));
  }

  void leave() {
    if (at_.pops) note_value(0, operand(0));
    note(kFrameObject, has_frame_object(frame_));
    for (int local = 0; local < unit_.bytecode.locals; local++) {
      if (local >= unit_.bytecode.parameters) note_dying(peek_slot(frame_, local));
    }
  }

  void dispatch() {
    using enum Opcode;
    switch (at_.opcode) {
      case Binary: return binary();
      case Subscript: note_operands(), look_into(operand(0), operand(1)); return;
      case Contains: note_operands(), look_into(operand(1), operand(0)); return;
      case SetAdd:
        note_value(1, operand(at_.reads - 1)), look_into(operand(0), operand(at_.reads - 1));
        return;
      case ListExtend: return note_value(0, operand(at_.reads - 1));
      case DeleteSubscript: note_operands(); return void(look_into(operand(0), operand(1)));
      case MapAdd:
        note_value(2, operand(at_.reads - 2)), look_into(operand(0), operand(at_.reads - 2));
        return;
      case StoreSubscript:
        note_operands();
        if (PyObject* old = look_into(operand(1), operand(2))) note_replaced(3, old);
        return;
      case LoadAttr:
      case LoadMethod:
      case LoadSpecial: return note_operands(), attribute(operand(0));
      case StoreAttr: return note_value(1, operand(1)), store_attribute();
      case LoadSuper: return note_target(operand(1)), note_value(2, operand(2));
      case Call:
      case CallKeywords: return call();
      case CallSpread:
        note_target(operand(0));
        note_value(2, operand(2));
        if (PyTuple_CheckExact(operand(2))) note_detail(static_cast<int>(Py_SIZE(operand(2))) + 1);
        return;
      case DictMerge: {
        PyObject* update = operand(at_.reads - 1);
        note_value(0, update);
        return note(kOldFilled, !PyDict_CheckExact(update) || PyDict_GET_SIZE(update));
      }
      case Send: return iterator(operand(0));
      case ForIter: {
        Ref other = iterator_in_place_of(operand(0));
        return iterator(other ? other.get() : operand(0));
      }
      case GetIter:
        if (PyRange_Check(operand(0))) note_sign(word_at(operand(0), layout.range_start + 16));
        return note_operands();
      case JumpIfFalse: return note(Py_IsFalse(operand(0)) ? kJumped : kFellThrough);
      case JumpIfTrue: return note(Py_IsTrue(operand(0)) ? kJumped : kFellThrough);
      case JumpIfNone: return note(Py_IsNone(operand(0)) ? kJumped : kFellThrough);
      case JumpIfNotNone: return note(Py_IsNone(operand(0)) ? kFellThrough : kJumped);
      case LoadGlobal:
      case LoadName:
      case StoreGlobal:
      case StoreName: return name();
      case StoreCell: return note_replaced(1, PyCell_GET(peek_slot(frame_, at_.arg)));
      case StoreFast:
      case StoreLoadFast:
      case DeleteFast: return note_dying(peek_slot(frame_, at_.arg));
      case Pop: return note_dying(operand(0));
      case Return: return leave();
      case Negate:
      case Invert:
      case Positive:
      case ToBool:
      case Compare:
      case Slice:
      case StoreSlice:
      case BuildSlice:
      case Unpack:
      case MatchClass:
      case MatchLength:
      case Format:
      case EnterWith:
      case Yield:
      case GetAwaitable: return note_operands();
      default: return;
    }
  }

  Environment& environment_;
  ktree::Tree& tree_;
  Unit& unit_;
  const Instruction& at_;
  Site& site_;
  Frame* frame_;
  int first_;
  bool news_ = false;
};

}  // namespace

bool observe(Environment& environment, Unit& unit, int index, Frame* frame) {
  const Bytecode& bytecode = unit.bytecode;
  // The prologue has no events, but its operand is still there at the first instruction after it.
  bool opens = bytecode.opening >= 0 && index == bytecode.first_traced + 1 &&
               peek_slot(frame, 0) != absent();
  if (opens) Observation(environment, unit, bytecode.opening, frame, 0).run();
  const Instruction& at = bytecode.instructions[index];
  return Observation(environment, unit, index, frame, bytecode.locals + at.depth - at.reads).run();
}

bool observe_namespaces(ktree::Tree& tree, Unit& unit, Frame* frame) {
  if (unit.namespaces_known && !unit.globals) return false;
  ktree::Namespace* globals = tree.module_node(globals_of(frame));
  ktree::Namespace* builtins = tree.module_node(builtins_of(frame));
  bool watched = globals && builtins;
  bool names_are_global = locals_of(frame) == globals_of(frame);
  bool first = !std::exchange(unit.namespaces_known, true);
  if (watched && first) {
    unit.globals = globals->id;
    unit.builtins = builtins->id;
    unit.names_are_global = names_are_global;
  }
  if (watched && unit.globals == globals->id && unit.builtins == builtins->id &&
      unit.names_are_global == names_are_global) {
    return false;
  }
  unit.globals = unit.builtins = 0;
  unit.names_are_global = false;
  return !first;
}

}  // namespace ktjit::jit
