// Dicts and sets. A probe gives the address of the value and is reused like any other load, so
// `d[k] += x`, and `k in d` followed by `d[k]`, probe once.
#include "cpython/tables.h"

#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

constexpr size_t kMaxKeyItems = 8;
// A name that compiled code stores as a global may be read through `globals()`.
constexpr ir::Heap kValues = heap::kDictValues | heap::kGlobals;

template <auto Function>
ir::Helper probing(std::string_view name, int8_t array_from = -1) {
  return helper<Function>(
      {.name = name, .traits = ir::kValue, .heap = heap::kTableShape, .array_from = array_from});
}

// For a dict and for a set.
const ir::Helper kFind[] = {probing<cpython::dict_find>("dict_find"),
                            probing<cpython::set_find>("set_find")};
const ir::Helper kFindInt[] = {probing<cpython::dict_find_int>("dict_find_int"),
                               probing<cpython::set_find_int>("set_find_int")};
const ir::Helper kFindTuple[] = {probing<cpython::dict_find_tuple>("dict_find_tuple", 2),
                                 probing<cpython::set_find_tuple>("set_find_tuple", 2)};
const ir::Helper kDictInsert = helper<cpython::dict_insert>(
    {.name = "dict_insert", .traits = ir::kWrites, .heap = heap::kTableShape | heap::kDictValues});
const ir::Helper kSetInsert = helper<cpython::set_insert>(
    {.name = "set_insert", .traits = ir::kWrites, .heap = heap::kTableShape});
const ir::Helper kTrack = helper<cpython::track>({.name = "track"});

bool is_bare_int(const Value* value) { return value->type == &PyLong_Type && value->raw; }

bool can_probe(const Builder& b) { return !b.site().has(jit::kOddKey) && b.site().trouble < 2; }

void guard_unwatched(Builder& b, Value* dict) {
  Address watchers{dict->object, layout.dict_watchers, heap::kWorld, nullptr, ir::Width::U8};
  b.guard(Cond::Eq, b.load(Rep::Int, watchers), b.integer(0));
}

void replace_in_dict(Builder& b, Value* dict, Instr* entry, Value* value) {
  guard_unwatched(b, dict);
  if (layout.untracks_dicts && (!value->type || PyType_IS_GC(value->type))) {
    track(b, dict->object);
  }
  Address address{entry, 0, kValues};
  int seen = b.at().opcode == Opcode::StoreSubscript ? 3 : -1;
  finish_store(b, replace(b, address, b.load(Rep::Object, address), value, seen));
}

}  // namespace

bool is_dict(PyTypeObject* type) {
  return type == &PyDict_Type || (type && cpython::is_default_dict_type(type));
}

void track(Builder& b, Instr* object) { b.call(kTrack, {object}); }

bool is_set(const PyTypeObject* type) { return type == &PySet_Type || type == &PyFrozenSet_Type; }

Instr* probe(Builder& b, Value* table, Value* key) {
  bool set = is_set(table->type);
  Instr* object = b.box(table);
  Instr* entry = nullptr;
  if (is_bare_int(key)) {
    entry = b.call(kFindInt[set], {object, key->raw});
  } else if (key->type == &PyTuple_Type && key->shape && key->fields.size() <= kMaxKeyItems) {
    std::vector<Instr*> words{object, nullptr};
    int64_t raw = 0;
    for (int i = 0; Value* item : key->fields) {
      raw |= int64_t{is_bare_int(item)} << i++;
      words.push_back(is_bare_int(item) ? item->raw : b.box(item));
    }
    words[1] = b.integer(raw);
    entry = b.call(kFindTuple[set], words);
  } else {
    entry = b.call(kFind[set], {object, b.box(key)});
  }
  b.guard(Cond::Ne, entry, b.integer(cpython::kDeclined));
  return entry;
}

Value* value_at(Builder& b, Instr* entry) {
  return b.object(b.load(Rep::Object, {entry, 0, kValues}));
}

// A missing key raises, or calls `__missing__`. Where that happens, it does so in an arm of its
// own.
bool load_from_dict(Builder& b, Value* dict, Value* key) {
  if (!can_probe(b)) return false;
  Instr* entry = probe(b, dict, key);
  Instr* present = b.compare(Cond::Ne, entry, b.integer(cpython::kMissing));
  if (!b.site().has(jit::kOldEmpty)) {
    b.guard_that(present);
    b.finish({value_at(b, entry)});
    return true;
  }
  b.either(present, [&] { b.finish({value_at(b, entry)}); }, [&] { b.generic(); });
  return true;
}

void insert_in_dict(Builder& b, Value* dict, Value* key, Value* value) {
  guard_unwatched(b, dict);
  Instr* boxed_key = b.box(key);
  b.guard_that(b.call(kDictInsert, {dict->object, boxed_key, b.box(value)}), Reason::Service);
}

bool store_in_dict(Builder& b, Value* dict, Value* key, Value* value) {
  if (!can_probe(b) || b.site().trouble) return false;
  bool subscript = b.at().opcode == Opcode::StoreSubscript;
  Instr* entry = probe(b, dict, key);
  Instr* present = b.compare(Cond::Ne, entry, b.integer(cpython::kMissing));
  // Each arm has its own copies of the values.
  auto insert = [&] {
    insert_in_dict(b, b.operand(subscript), b.top(!subscript), b.top(subscript ? 2 : 0));
    b.finish({});
  };
  if (b.site().has(jit::kOldEmpty) == b.site().has(jit::kOldFilled)) {
    b.either(present, [&] { replace_in_dict(b, dict, entry, value); }, insert);
  } else if (b.site().has(jit::kOldFilled)) {
    b.guard_that(present);
    replace_in_dict(b, dict, entry, value);
  } else {
    b.guard_that(b.negate(present));
    insert();
  }
  return true;
}

bool add_to_set(Builder& b, Value* set, Value* key) {
  if (!can_probe(b) || b.site().trouble) return false;
  Instr* status = b.call(kSetInsert, {b.box(set), b.box(key)});
  b.guard_that(status);
  return true;
}

}  // namespace ktjit::frontend
