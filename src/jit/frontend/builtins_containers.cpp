// Methods of lists, dicts, sets, deques and strings, and the heap functions.
#include "cpython/sequences.h"
#include "cpython/tables.h"
#include "jit/frontend/builtin_call.h"

namespace ktjit::frontend {
namespace {

constexpr ir::Heap kLists = heap::kListShape | heap::kListItems;
// What takes an item out of a container leaves it with one owner, which may soon free it.
constexpr uint16_t kTakesOut = ir::kWrites | ir::kFrees | ir::kOwned;

const ir::Helper kInsert =
    helper<cpython::list_insert>({.name = "list_insert", .traits = ir::kWrites, .heap = kLists});
const ir::Helper kRemoveAt = helper<cpython::list_remove_at>(
    {.name = "list_remove_at", .traits = kTakesOut, .heap = kLists});
const ir::Helper kHeapPush =
    helper<cpython::heap_push>({.name = "heap_push", .traits = ir::kWrites, .heap = kLists});
const ir::Helper kHeapPop =
    helper<cpython::heap_pop>({.name = "heap_pop", .traits = kTakesOut, .heap = kLists});
const ir::Helper kAllStrings = helper<cpython::holds_only_strings>(
    {.name = "holds_only_strings", .traits = ir::kValue, .heap = kLists});

bool on_list(const BuiltinCall& call) {
  return call.type(0) == &PyList_Type && !call.b.site().trouble;
}

bool give_taken(BuiltinCall& call, Instr* item) {
  call.b.guard(Cond::Ne, item, call.b.null());
  return call.give(call.b.object(item));
}

bool give_none_if_done(BuiltinCall& call, Instr* status) {
  call.b.guard(Cond::Ge, status, call.b.integer(0));
  return call.give_none();
}

bool lower_append(BuiltinCall& call) {
  if (!on_list(call)) return false;
  append_to_list(call.b, call.args[0], call.args[1]);
  return call.give_none();
}

bool lower_pop(BuiltinCall& call) {
  Builder& b = call.b;
  if (!on_list(call)) return false;
  Value* list = call.args[0];
  b.box(list);
  if (call.args.size() == 2) {
    Instr* index = call.integer(1);
    return index && give_taken(call, b.call(kRemoveAt, {list->object, index}));
  }
  Instr* last = b.arithmetic(Op::Sub, length_of(b, list), b.integer(1));
  b.guard(Cond::Ge, last, b.integer(0));
  Value* item = item_of(b, list, last);
  b.store({list->object, layout.size, heap::kListShape}, last);
  b.emit(Op::Adopt, Rep::None, {item->object});
  return call.give(item);
}

bool lower_insert(BuiltinCall& call) {
  Builder& b = call.b;
  Instr* index = on_list(call) ? call.integer(1) : nullptr;
  return index && give_none_if_done(
                      call, b.call(kInsert, {b.box(call.args[0]), index, b.box(call.args[2])}));
}

bool lower_heap_push(BuiltinCall& call) {
  Builder& b = call.b;
  return on_list(call) &&
         give_none_if_done(call, b.call(kHeapPush, {b.box(call.args[0]), b.box(call.args[1])}));
}

bool lower_heap_pop(BuiltinCall& call) {
  return on_list(call) && give_taken(call, call.b.call(kHeapPop, {call.b.box(call.args[0])}));
}

// `otherwise` gets the dict, the key and the default, as they are on its own path.
template <class Otherwise>
bool look_up(BuiltinCall& call, Otherwise&& otherwise) {
  Builder& b = call.b;
  PyTypeObject* type = call.type(0);
  if (!type || !PyType_HasFeature(type, Py_TPFLAGS_DICT_SUBCLASS) || b.site().has(jit::kOddKey) ||
      b.site().trouble) {
    return false;
  }
  Instr* entry = probe(b, call.args[0], call.args[1]);
  Value dict = *call.args[0];
  bool has_default = call.args.size() == 3;
  b.either(
      b.compare(Cond::Ne, entry, b.integer(cpython::kMissing)),
      [&] { call.give(value_at(b, entry)); },
      [&] { otherwise(&dict, b.top(has_default), has_default ? b.top() : b.constant(Py_None)); });
  return true;
}

bool lower_get(BuiltinCall& call) {
  return look_up(call, [&](Value*, Value*, Value* fallback) { call.give(fallback); });
}

bool lower_set_default(BuiltinCall& call) {
  return look_up(call, [&](Value* dict, Value* key, Value* fallback) {
    insert_in_dict(call.b, dict, key, fallback);
    call.give(fallback);
  });
}

bool lower_add(BuiltinCall& call) {
  return call.type(0) == &PySet_Type && add_to_set(call.b, call.args[0], call.args[1]) &&
         call.give_none();
}

// A deque with a limit drops an item from its other end.
bool lower_deque_append(BuiltinCall& call) {
  Builder& b = call.b;
  PyTypeObject* type = call.type(0);
  if (!type || !cpython::is_deque_type(type) || b.site().trouble) return false;
  b.guard(Cond::Lt, b.load(Rep::Int, {call.args[0]->object, layout.deque_limit, heap::kWorld}),
          b.integer(0));
  b.quietly(nullptr, heap::kTableShape)->object->flags |= ir::kImmortal;
  return call.give_none();
}

bool lower_join(BuiltinCall& call) {
  Builder& b = call.b;
  if (call.args[0] == b.operand(1)) collect_argument(call);
  if (!b.alive()) return true;
  PyTypeObject* items = call.type(1);
  if (call.type(0) != &PyUnicode_Type || (items != &PyList_Type && items != &PyTuple_Type) ||
      b.site().trouble) {
    return false;
  }
  b.guard_that(b.call(kAllStrings, {b.box(call.args[1])}));
  return call.give(b.quietly(&PyUnicode_Type));
}

}  // namespace

std::span<const Builtin> container_builtins() {
  PyTypeObject* str = &PyUnicode_Type;
  PyTypeObject* truth = &PyBool_Type;
  PyTypeObject* integer = &PyLong_Type;
  static const Builtin rows[] = {
      {"list", "append", 2, 2, lower_append},
      {"list", "pop", 1, 2, lower_pop},
      {"list", "insert", 3, 3, lower_insert},
      {"list", "copy", 1, 1, nullptr, ".", &PyList_Type},
      {"list", "reverse", 1, 1, nullptr, ".", nullptr, kLists},
      {"_heapq", "heappush", 2, 2, lower_heap_push},
      {"_heapq", "heappop", 1, 1, lower_heap_pop},
      {"dict", "get", 2, 3, lower_get},
      {"dict", "setdefault", 2, 3, lower_set_default},
      {"dict", "keys", 1, 1, nullptr, ".", &PyDictKeys_Type},
      {"dict", "values", 1, 1, nullptr, ".", &PyDictValues_Type},
      {"dict", "items", 1, 1, nullptr, ".", &PyDictItems_Type},
      {"set", "add", 2, 2, lower_add},
      {"collections.deque", "append", 2, 2, lower_deque_append},
      {"collections.deque", "appendleft", 2, 2, lower_deque_append},
      {"collections.deque", "pop", 1, 1, nullptr, ".", nullptr, heap::kTableShape},
      {"collections.deque", "popleft", 1, 1, nullptr, ".", nullptr, heap::kTableShape},
      {"bytearray", "append", 2, 2, nullptr, ".i", nullptr, heap::kListShape | heap::kBuffers},
      {"str", "join", 2, 2, lower_join},
      {"str", "split", 1, 3, nullptr, "ssi", &PyList_Type},
      {"str", "rsplit", 1, 3, nullptr, "ssi", &PyList_Type},
      {"str", "partition", 2, 2, nullptr, "ss", &PyTuple_Type},
      {"str", "rpartition", 2, 2, nullptr, "ss", &PyTuple_Type},
      {"str", "strip", 1, 2, nullptr, "ss", str},
      {"str", "lstrip", 1, 2, nullptr, "ss", str},
      {"str", "rstrip", 1, 2, nullptr, "ss", str},
      {"str", "lower", 1, 1, nullptr, "s", str},
      {"str", "upper", 1, 1, nullptr, "s", str},
      {"str", "replace", 3, 4, nullptr, "sssi", str},
      {"str", "ljust", 2, 3, nullptr, "sis", str},
      {"str", "rjust", 2, 3, nullptr, "sis", str},
      {"str", "startswith", 2, 3, nullptr, "ssi", truth},
      {"str", "endswith", 2, 3, nullptr, "ssi", truth},
      {"str", "find", 2, 4, nullptr, "ssii", integer},
      {"str", "rfind", 2, 4, nullptr, "ssii", integer},
      {"str", "index", 2, 4, nullptr, "ssii", integer},
      {"str", "count", 2, 4, nullptr, "ssii", integer},
      {"str", "isdigit", 1, 1, nullptr, "s", truth},
      {"str", "isalpha", 1, 1, nullptr, "s", truth},
      {"str", "isalnum", 1, 1, nullptr, "s", truth},
      {"str", "isspace", 1, 1, nullptr, "s", truth},
      {"str", "isupper", 1, 1, nullptr, "s", truth},
      {"str", "islower", 1, 1, nullptr, "s", truth},
  };
  return rows;
}

}  // namespace ktjit::frontend
