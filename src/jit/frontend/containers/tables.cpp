// Dicts and sets. A probe gives the address of the value and is reused like any other load, so
// `d[k] += x`, and `k in d` followed by `d[k]`, probe once.
#include "cpython/objects/tables.h"

#include "cpython/memory/memory.h"
#include "cpython/objects/attributes.h"
#include "cpython/objects/library.h"
#include "jit/frontend/lowering.h"

namespace ktjit::frontend {
namespace {

constexpr size_t kMaxKeyItems = 8;
// A name that compiled code stores as a global may be read through `globals()`.
constexpr ir::Heap kValues = heap::kDictValues | heap::kGlobals;

// What the hash of an instance may depend on.
constexpr ir::Heap kHashed = heap::kWorld | heap::kFields;

template <auto Function>
ir::Helper probing(std::string_view name, ir::Heap heap = 0, int8_t array_from = -1) {
  return helper<Function>({.name = name,
                           .traits = ir::kValue,
                           .heap = heap::kTableShape | heap,
                           .array_from = array_from});
}

// For a dict and for a set.
const ir::Helper kFind[] = {probing<cpython::dict_find>("dict_find", kHashed),
                            probing<cpython::set_find>("set_find", kHashed)};
const ir::Helper kFindText[] = {probing<cpython::dict_find>("dict_find"),
                                probing<cpython::set_find>("set_find")};
const ir::Helper kFindInt[] = {probing<cpython::dict_find_int>("dict_find_int"),
                               probing<cpython::set_find_int>("set_find_int")};
const ir::Helper kFindHash[] = {probing<cpython::dict_find_hash>("dict_find_hash"),
                                probing<cpython::set_find_hash>("set_find_hash")};
const ir::Helper kFindTuple[] = {probing<cpython::dict_find_tuple>("dict_find_tuple", kHashed, 2),
                                 probing<cpython::set_find_tuple>("set_find_tuple", kHashed, 2)};
const ir::Helper kDictInsert = helper<cpython::dict_insert>(
    {.name = "dict_insert", .traits = ir::kWrites, .heap = heap::kTableShape | heap::kDictValues});
const ir::Helper kDictRemove = helper<cpython::dict_remove>(
    {.name = "dict_remove", .traits = ir::kWrites, .heap = heap::kTableShape | heap::kDictValues});
const ir::Helper kSetInsert = helper<cpython::set_insert>(
    {.name = "set_insert", .traits = ir::kWrites, .heap = heap::kTableShape});
const ir::Helper kTrack = helper<cpython::track>({.name = "track"});
const ir::Helper kTrackFor = helper<cpython::track_for>({.name = "track_for"});
const ir::Helper kHash =
    helper<cpython::hash_of>({.name = "hash_of", .traits = ir::kValue, .heap = kHashed});
const ir::Helper kHashItems = helper<cpython::hash_of_items>(
    {.name = "hash_of_items", .traits = ir::kValue, .heap = kHashed, .array_from = 1});
const ir::Helper kDefault =
    helper<cpython::default_value>({.name = "default_value", .traits = ir::kOwned});
const ir::Helper kRecall = helper<cpython::recall>(
    {.name = "recall", .traits = ir::kWrites, .heap = heap::kIterators, .array_from = 2});

bool is_bare_int(const Value* value) { return value->type == &PyLong_Type && value->raw; }

bool is_loose_tuple(const Value* key) {
  return key->type == &PyTuple_Type && key->shape && key->fields.size() <= kMaxKeyItems;
}

// Calls a helper that takes a tuple as its items, after a mask of those that are raw ints.
Instr* call_with_items(Builder& b, const ir::Helper& helper, std::vector<Instr*> words,
                       Values items) {
  size_t mask = words.size();
  words.push_back(nullptr);
  int64_t raw = 0;
  for (int i = 0; Value* item : items) {
    raw |= int64_t{is_bare_int(item)} << i++;
    words.push_back(is_bare_int(item) ? item->raw : b.box(item));
  }
  words[mask] = b.integer(raw);
  return b.call(helper, words);
}

// For a key whose class hashes it in Python. Two keys with one hash are taken to be equal.
std::optional<Probe> probe_by_methods(Builder& b, Value* table, Value* key) {
  Instr* hash = evaluate_special(b, KTJIT_NAME("__hash__"), {key}, &PyLong_Type);
  if (!hash) return std::nullopt;
  b.guard(Cond::Ne, hash, b.integer(cpython::kNoHash));
  Instr* entry = b.call(kFindHash[is_set(table->type)],
                        {b.box(table), hash, key->has_object() ? key->object : b.null()});
  b.guard(Cond::Ne, entry, b.integer(cpython::kDeclined));
  Path original = b.digress({&key, 1});
  b.either(
      b.compare(Cond::Ne, entry, b.integer(cpython::kMissing)),
      [&] {
        Value* held = b.object(b.load(Rep::Object, {entry, -8, heap::kTableShape}));
        Instr* differs =
            b.top()->object ? b.compare(Cond::Ne, held->object, b.top()->object) : b.integer(1);
        b.either(
            differs,
            [&] {
              b.guard_type(held, b.top()->type);
              Instr* equal = b.alive() ? evaluate_special(b, KTJIT_NAME("__eq__"), {held, b.top()},
                                                          &PyBool_Type)
                                       : nullptr;
              b.guard_that(equal ? equal : b.integer(0));
            },
            [] {});
      },
      [] {});
  b.end_digression(std::move(original));
  return Probe{entry, hash};
}

void guard_unwatched(Builder& b, Value* dict) {
  Address watchers{dict->object, layout.dict_watchers, heap::kWorld, nullptr, ir::Width::U8};
  b.guard(Cond::Eq, b.load(Rep::Int, watchers), b.integer(0));
}

void replace_in_dict(Builder& b, Value* dict, Instr* entry, Value* value) {
  guard_unwatched(b, dict);
  if (layout.untracks_dicts && (!value->type || PyType_IS_GC(value->type))) {
    b.call(kTrackFor, {dict->object, b.box(value)});
  }
  Address address{entry, 0, kValues};
  int seen = b.at().opcode == Opcode::StoreSubscript ? 3 : -1;
  finish_store(b, replace(b, address, b.load(Rep::Object, address), value, seen));
}

// A missing key raises, or calls `__missing__`.
void miss(Builder& b, const Probe& probe) {
  Value* dict = b.operand(0);
  if (!cpython::is_default_dict_type(dict->type) || b.site().has(jit::kMixedDetail) ||
      b.site().trouble) {
    return b.generic();
  }
  Instr* made = b.call(kDefault, {dict->object});
  b.guard(Cond::Ne, made, b.null());
  Value* value = b.object(made);
  insert_in_dict(b, dict, b.operand(1), probe, value);
  b.finish({value});
}

}  // namespace

bool is_dict(PyTypeObject* type) {
  return type == &PyDict_Type || (type && cpython::is_default_dict_type(type));
}

bool acts_as_dict(Builder& b, PyTypeObject* type, PyObject* method) {
  return is_dict(type) || inherits(b, type, &PyDict_Type, method);
}

void track(Builder& b, Instr* object) { b.call(kTrack, {object}); }

bool is_set(const PyTypeObject* type) { return type == &PySet_Type || type == &PyFrozenSet_Type; }

Instr* hash_of(Builder& b, Value* key) {
  Instr* hash = evaluate_special(b, KTJIT_NAME("__hash__"), {key}, &PyLong_Type);
  if (!hash && (b.site().trouble || b.site().has(jit::kOddKey))) return nullptr;
  if (!hash) {
    hash = is_loose_tuple(key) ? call_with_items(b, kHashItems, {}, key->fields)
                               : b.call(kHash, {b.box(key)});
  }
  b.guard(Cond::Ne, hash, b.integer(cpython::kNoHash));
  return hash;
}

std::optional<Probe> probe(Builder& b, Value* table, Value* key, int operand) {
  if (b.site().trouble > 1) return std::nullopt;
  PyTypeObject* expected = b.expected_type(key, operand);
  PyObject* method =
      expected ? cpython::lookup_in_class(expected, KTJIT_NAME("__hash__")) : nullptr;
  if (method && PyFunction_Check(method) && !b.site().trouble && b.type_of(key, operand)) {
    if (std::optional<Probe> found = probe_by_methods(b, table, key)) return found;
  }
  if (b.site().has(jit::kOddKey)) return std::nullopt;
  bool set = is_set(table->type);
  Instr* object = b.box(table);
  Instr* entry =
      is_bare_int(key) ? b.call(kFindInt[set], {object, key->raw})
      : is_loose_tuple(key)
          ? call_with_items(b, kFindTuple[set], {object}, key->fields)
          : b.call((key->type == &PyUnicode_Type ? kFindText : kFind)[set], {object, b.box(key)});
  b.guard(Cond::Ne, entry, b.integer(cpython::kDeclined));
  return Probe{entry, b.integer(cpython::kNoHash)};
}

Instr* is_present(Builder& b, const Probe& probe) {
  return b.compare(Cond::Ne, probe.entry, b.integer(cpython::kMissing));
}

Value* value_at(Builder& b, Instr* entry) {
  return b.object(b.load(Rep::Object, {entry, 0, kValues}));
}

bool load_from_dict(Builder& b, Value* dict, Value* key) {
  std::optional<Probe> found = probe(b, dict, key, 1);
  if (!found) return false;
  auto hit = [&] { b.finish({value_at(b, found->entry)}); };
  if (b.site().has(jit::kOldEmpty) || b.site().trouble) {
    b.either(is_present(b, *found), hit, [&] { miss(b, *found); });
  } else {
    b.guard_that(is_present(b, *found));
    hit();
  }
  return true;
}

void insert_in_dict(Builder& b, Value* dict, Value* key, const Probe& probe, Value* value) {
  guard_unwatched(b, dict);
  Instr* boxed_key = b.box(key);
  b.guard_that(b.call(kDictInsert, {dict->object, boxed_key, probe.hash, b.box(value)}),
               Reason::Service);
}

std::array<Value*, 2> remove_from_dict(Builder& b, Value* dict, const Probe& probe) {
  guard_unwatched(b, dict);
  std::array<Value*, 2> pair{b.object(b.load(Rep::Object, {probe.entry, -8, heap::kTableShape})),
                             value_at(b, probe.entry)};
  b.call(kDictRemove, {dict->object, probe.entry});
  for (Value* part : pair) b.emit(Op::Adopt, Rep::None, {part->object});
  return pair;
}

bool lower_delete_subscript(Builder& b) {
  if (b.site().trouble || b.type_of(b.operand(0), 0) != &PyDict_Type) return false;
  std::optional<Probe> found = probe(b, b.operand(0), b.operand(1), 1);
  if (!found) return false;
  b.guard_that(is_present(b, *found));
  b.finish({}, remove_from_dict(b, b.operand(0), *found));
  return true;
}

bool store_in_dict(Builder& b, Value* dict, Value* key, Value* value) {
  bool subscript = b.at().opcode == Opcode::StoreSubscript;
  std::optional<Probe> found = b.site().trouble ? std::nullopt : probe(b, dict, key, 2);
  if (!found) return false;
  Instr* present = is_present(b, *found);
  // Each arm has its own copies of the values.
  auto insert = [&] {
    insert_in_dict(b, b.operand(subscript), b.top(!subscript), *found, b.top(subscript ? 2 : 0));
    b.finish({});
  };
  if (b.site().has(jit::kOldEmpty) == b.site().has(jit::kOldFilled)) {
    b.either(present, [&] { replace_in_dict(b, dict, found->entry, value); }, insert);
  } else if (b.site().has(jit::kOldFilled)) {
    b.guard_that(present);
    replace_in_dict(b, dict, found->entry, value);
  } else {
    b.guard_that(b.negate(present));
    insert();
  }
  return true;
}

Value* new_set(Builder& b) {
  static const ir::Helper kNewSet =
      helper<cpython::new_set>({.name = "new_set", .traits = ir::kOwned | ir::kRemovable});
  return b.object(b.call(kNewSet, {b.address(&PySet_Type)}), &PySet_Type);
}

bool add_to_set(Builder& b, Value* set, Value* key) {
  if (b.site().trouble) return false;
  if (!b.site().has(jit::kOddKey)) {
    Instr* object = b.box(set);
    b.guard_that(b.call(kSetInsert, {object, b.box(key), b.integer(cpython::kNoHash)}));
    return true;
  }
  std::optional<Probe> found = probe(b, set, key, 1);
  if (!found || found->hash->is_const(cpython::kNoHash)) return false;
  Instr* object = b.box(key);
  Path original = b.digress({});
  b.either(
      is_present(b, *found), [] {},
      [&] { b.guard_that(b.call(kSetInsert, {set->object, object, found->hash})); });
  b.end_digression(std::move(original));
  return true;
}

bool lower_memoized_call(Builder& b) {
  PyTypeObject* type = b.expected_type(b.operand(0), 0);
  if (!type || !cpython::is_memoizer(type) || b.at().opcode != Opcode::Call ||
      std::cmp_greater(b.at().arg, kMaxKeyItems) || b.site().has(jit::kOddKey) ||
      !b.type_of(b.operand(0), 0)) {
    return false;
  }
  std::vector<Value*> arguments;
  for (int i = 0; i < b.at().arg; i++) arguments.push_back(b.operand(i + 2));
  Instr* result = call_with_items(b, kRecall, {b.operand(0)->object}, arguments);
  b.either(
      b.compare(Cond::Ne, result, b.null()), [&] { b.finish({b.object(result)}); },
      [&] { b.generic(); });
  return true;
}

}  // namespace ktjit::frontend
