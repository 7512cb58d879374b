// Methods of lists, dicts, sets and deques, and the functions of heapq and bisect.
#include "cpython/objects/sequences.h"
#include "cpython/objects/tables.h"
#include "jit/frontend/builtins/call.h"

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
const ir::Helper kHeapReplace =
    helper<cpython::heap_replace>({.name = "heap_replace", .traits = kTakesOut, .heap = kLists});
const ir::Helper kOverflow =
    helper<cpython::overflow_of>({.name = "overflow_of", .traits = ir::kOwned});
const ir::Helper kPlace =
    helper<cpython::place_in>({.name = "place_in", .traits = ir::kValue, .heap = kLists});

bool on_list(const BuiltinCall& call) {
  return call.type(0) == &PyList_Type && !call.b.site().trouble;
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
    return index && call.give_made(b.call(kRemoveAt, {list->object, index}), nullptr);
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
  return on_list(call) &&
         call.give_made(call.b.call(kHeapPop, {call.b.box(call.args[0])}), nullptr);
}

bool lower_heap_replace(BuiltinCall& call) {
  Builder& b = call.b;
  return on_list(call) &&
         call.give_made(b.call(kHeapReplace, {b.box(call.args[0]), b.box(call.args[1])}), nullptr);
}

// `otherwise` gets the dict, the key, the probe and the default, as they are on its own path.
template <class Otherwise>
bool look_up(BuiltinCall& call, Otherwise&& otherwise) {
  Builder& b = call.b;
  PyTypeObject* type = call.type(0);
  if (!type || !PyType_HasFeature(type, Py_TPFLAGS_DICT_SUBCLASS) || b.site().trouble) return false;
  std::optional<Probe> found = probe(b, call.args[0], call.args[1], 1);
  if (!found) return false;
  Value dict = *call.args[0];
  bool has_default = call.args.size() == 3;
  b.either(
      is_present(b, *found), [&] { call.give(value_at(b, found->entry)); },
      [&] {
        otherwise(&dict, b.top(has_default), *found, has_default ? b.top() : b.constant(Py_None));
      });
  return true;
}

bool lower_get(BuiltinCall& call) {
  return look_up(call, [&](Value*, Value*, const Probe&, Value* fallback) { call.give(fallback); });
}

bool lower_set_default(BuiltinCall& call) {
  return look_up(call, [&](Value* dict, Value* key, const Probe& missed, Value* fallback) {
    insert_in_dict(call.b, dict, key, missed, fallback);
    call.give(fallback);
  });
}

bool lower_dict_pop(BuiltinCall& call) {
  Builder& b = call.b;
  if (call.type(0) != &PyDict_Type || b.site().trouble) return false;
  std::optional<Probe> found = probe(b, call.args[0], call.args[1], 1);
  if (!found) return false;
  Value dict = *call.args[0];
  auto hit = [&] {
    auto [key, value] = remove_from_dict(b, &dict, *found);
    b.finish({value}, {&key, 1});
  };
  if (call.args.size() == 3) {
    b.either(is_present(b, *found), hit, [&] { call.give(b.top()); });
  } else {
    b.guard_that(is_present(b, *found));
    hit();
  }
  return true;
}

bool lower_add(BuiltinCall& call) {
  return call.type(0) == &PySet_Type && add_to_set(call.b, call.args[0], call.args[1]) &&
         call.give_none();
}

// A deque with a limit drops an item from its other end, which is held here so that it dies later.
template <int OtherEnd>
bool lower_deque_append(BuiltinCall& call) {
  Builder& b = call.b;
  PyTypeObject* type = call.type(0);
  if (!type || !cpython::is_deque_type(type) || b.site().trouble > 1) return false;
  Value* dropped = nullptr;
  Instr* limit = b.load(Rep::Int, {call.args[0]->object, layout.deque_limit, heap::kWorld});
  if (b.site().trouble) {
    b.guard(Cond::Ne, limit, b.integer(0));
    dropped = b.object(b.call(kOverflow, {call.args[0]->object, b.integer(OtherEnd)}));
  } else {
    b.guard(Cond::Lt, limit, b.integer(0));
  }
  call.quietly(nullptr, heap::kTableShape)->object->flags |= ir::kImmortal;
  finish_store(b, dropped, {b.constant(Py_None)});
  return true;
}

bool lower_extend(BuiltinCall& call) {
  return on_list(call) && is_list_or_tuple(call.type(1)) && call.quietly(nullptr, kLists) &&
         call.give_none();
}

bool lower_index(BuiltinCall& call) {
  Builder& b = call.b;
  if (!is_list_or_tuple(call.type(0)) || b.site().trouble) return false;
  Instr* index = index_in(b, call.args[0], call.args[1]);
  b.guard(Cond::Lt, index, length_of(b, call.args[0]));
  return call.give(index);
}

bool lower_remove(BuiltinCall& call) {
  Builder& b = call.b;
  if (!on_list(call)) return false;
  Instr* item = b.call(kRemoveAt, {b.box(call.args[0]), index_in(b, call.args[0], call.args[1])});
  b.guard(Cond::Ne, item, b.null());
  finish_store(b, b.object(item), {b.constant(Py_None)});
  return true;
}

template <bool AfterEquals>
bool lower_bisect(BuiltinCall& call) {
  Builder& b = call.b;
  if (!is_list_or_tuple(call.type(0)) || b.site().trouble) return false;
  Instr* place = b.call(kPlace, {b.box(call.args[0]), b.box(call.args[1]), b.integer(AfterEquals)});
  b.guard_within(place, 0, INT64_MAX);
  return call.give(place);
}

}  // namespace

std::span<const Builtin> container_builtins() {
  static const Builtin rows[] = {
      {"list", "append", 2, 2, lower_append},
      {"list", "pop", 1, 2, lower_pop},
      {"list", "insert", 3, 3, lower_insert},
      {"list", "extend", 2, 2, lower_extend},
      {"list", "remove", 2, 2, lower_remove},
      {"list", "index", 2, 2, lower_index},
      {"tuple", "index", 2, 2, lower_index},
      {"_bisect", "bisect_right", 2, 2, lower_bisect<true>},
      {"_bisect", "bisect_left", 2, 2, lower_bisect<false>},
      {"list", "copy", 1, 1, nullptr, ".", &PyList_Type},
      {"list", "reverse", 1, 1, nullptr, ".", nullptr, kLists},
      {"_heapq", "heappush", 2, 2, lower_heap_push},
      {"_heapq", "heappop", 1, 1, lower_heap_pop},
      {"_heapq", "heapreplace", 2, 2, lower_heap_replace},
      {"dict", "get", 2, 3, lower_get},
      {"dict", "setdefault", 2, 3, lower_set_default},
      {"dict", "pop", 2, 3, lower_dict_pop},
      {"dict", "keys", 1, 1, nullptr, ".", &PyDictKeys_Type},
      {"dict", "values", 1, 1, nullptr, ".", &PyDictValues_Type},
      {"dict", "items", 1, 1, nullptr, ".", &PyDictItems_Type},
      {"set", "add", 2, 2, lower_add},
      {"collections.deque", "append", 2, 2, lower_deque_append<0>},
      {"collections.deque", "appendleft", 2, 2, lower_deque_append<-1>},
      {"collections.deque", "pop", 1, 1, nullptr, ".", nullptr, heap::kTableShape},
      {"collections.deque", "popleft", 1, 1, nullptr, ".", nullptr, heap::kTableShape},
      {"array.array", "append", 2, 2, nullptr, ".r", nullptr, heap::kListShape | heap::kBuffers},
      {"bytearray", "append", 2, 2, nullptr, ".i", nullptr, heap::kListShape | heap::kBuffers},
  };
  return rows;
}

}  // namespace ktjit::frontend
