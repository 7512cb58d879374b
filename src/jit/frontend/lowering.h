// The families of instructions. A function that gives false has emitted at most guards, and the
// instruction then takes its generic form.
#pragma once

#include <functional>

#include "cpython/objects/attributes.h"
#include "jit/frontend/builder/builder.h"

namespace ktjit::frontend {

// lowering.cpp
void lower(Builder& b);
// Whether the instruction does so little that the interpreter may skip it, and never report it.
bool is_bookkeeping(const Instruction& instruction);
// Where the profile has a few classes for an operand, lowers the instructions from the one at hand
// through `last` once for each class.
bool split_by_class(Builder& b, int below_top, int operand, int last);
// The same for arms of any kind. `enter` forks off one arm, and gives the path for the others.
void split(Builder& b, int arms, int last, const std::function<Path(int arm)>& enter);

// control.cpp
void lower_entry(Builder& b);
void lower_conditional_jump(Builder& b);
void lower_return(Builder& b);
void lower_yield(Builder& b);
void lower_send(Builder& b);
void lower_make_generator(Builder& b);
void guard_recursion(Builder& b);
// Makes sure that no extension wants to evaluate frames itself.
void guard_interpreter(Builder& b);
// Whether this is a coroutine that runs as a plain call, because it is awaited at once.
bool is_awaited(const Builder& b, const Activation& activation);

// resuming.cpp. The first stands in for ForIter and Send.
void resume_generator(Builder& b, void (*generically)(Builder& b));
void link_generator(Builder& b, const Activation& activation);
void yield_to_resumer(Builder& b);
void return_to_resumer(Builder& b, Value* result);

// variables.cpp
void lower_variable(Builder& b);
bool lower_load_name(Builder& b);
bool lower_store_name(Builder& b);
// The value of a name, absent() if it has none, or null if the tree cannot say.
Value* read_name(Builder& b, ktree::Namespace& space, PyObject* name);
// Replaces `old` in memory, going by what the profile's operand `seen` has been there. Gives the
// value whose reference is to be released, or null.
Value* replace(Builder& b, const Address& address, Instr* old, Value* value, int seen);
// Finishes an instruction that has replaced a value.
void finish_store(Builder& b, Value* replaced, std::initializer_list<Value*> results = {});

// numbers.cpp
bool is_integral(const PyTypeObject* type);
bool is_real(const PyTypeObject* type);
// These give null where the numbers need their objects.
Value* operate_on_numbers(Builder& b, cpython::Operator op, Value* left, Value* right);
Instr* compare_numbers(Builder& b, Cond cond, Value* left, Value* right);
Instr* guard_finite(Builder& b, Instr* value);
Instr* magnitude_of(Builder& b, Instr* integer);
// For an instance of a class derived from int that leaves these methods alone, as an IntEnum does,
// its number. Otherwise the value itself.
Value* as_plain_int(Builder& b, Value* value, std::initializer_list<PyObject*> methods);
// The raw value of an operand that must be an int, or null.
Instr* index_operand(Builder& b, Value* value, int operand);

// powers.cpp
Instr* norm_of(Builder& b, Instr* x, Instr* y, Instr* z);
Instr* power_of_float(Builder& b, Instr* base, Instr* exponent);

// wide.cpp: integers beyond 64 bits that are cut down again before anything needs their objects
bool is_wide(const Value* value);
// The bits of an int that is, or is guarded to be, in 0 .. 2**64 - 1. Otherwise null.
Instr* unsigned_word(Builder& b, Value* value);
Value* from_unsigned(Builder& b, Instr* bits);
Instr* compare_wide(Builder& b, Cond cond, Value* left, Value* right);
Value* operate_on_wide(Builder& b, cpython::Operator op, Value* left, Value* right);

// operators.cpp
bool lower_binary(Builder& b);
bool lower_unary(Builder& b);
bool lower_compare(Builder& b);
bool lower_truth(Builder& b);
void lower_identity(Builder& b);
bool lower_contains(Builder& b);
// Null if only the object's class can tell.
Instr* truth_of(Builder& b, Value* value, int operand);

// sequences.cpp. `type` is known for each of these.
bool is_sequence(Builder& b, PyTypeObject* type);
inline bool is_list_or_tuple(const PyTypeObject* type) {
  return type == &PyList_Type || type == &PyTuple_Type;
}
// Whether `type` derives from a built-in class and leaves this method of it alone.
bool inherits(Builder& b, PyTypeObject* type, PyTypeObject* base, PyObject* method);
Instr* length_of(Builder& b, Value* container);
// The same, or else what its `__len__` says.
Instr* size_of(Builder& b, Value* container);
// The raw value of a key that is an int, or one of NumPy's integers. Otherwise null.
Instr* subscript_operand(Builder& b, Value* key, int operand);
// Counts a negative index from the end, and guards the bounds.
Instr* index_within(Builder& b, Instr* index, Instr* length);
// The first index of the item in a list or a tuple, or else the length.
Instr* index_in(Builder& b, Value* sequence, Value* item);
// The index is in bounds.
Value* item_of(Builder& b, Value* sequence, Instr* index);
Address list_item(Builder& b, Value* list, Instr* index);
void append_to_list(Builder& b, Value* list, Value* item);
// Both classes are list or tuple.
Value* copy_of(Builder& b, Value* sequence, PyTypeObject* type);
Value* tuple_of(Builder& b, Values items);
// The items of a virtual or constant tuple or list.
std::optional<std::vector<Value*>> known_items(Builder& b, Value* sequence);
bool lower_subscript(Builder& b);
bool lower_store_subscript(Builder& b);
bool lower_slice(Builder& b);
bool lower_unpack(Builder& b);
bool lower_build(Builder& b);

// buffers.cpp
struct Element {
  char code;
  Rep rep;
  ir::Width width;
  int64_t low = INT64_MIN;
  int64_t high = INT64_MAX;
};
// These give null for what is no number. The second goes by the profile for arrays and views.
const Element* element_coded(char code);
const Element* element_of(const Builder& b, PyTypeObject* type);
Value* load_element(Builder& b, const Element& element, const Address& address);
// The value as it would be stored, or null.
Instr* raw_element(Builder& b, const Element& element, Value* value, int operand);
// That it is open and flat, and has the profile's kind of element.
void guard_view(Builder& b, Value* view);
Instr* length_of_view(Builder& b, Value* view);
// The index is in bounds.
Value* element_at(Builder& b, Value* buffer, Instr* index);
bool store_element(Builder& b, Value* buffer, Instr* index, Value* value);

// tables.cpp
bool is_dict(PyTypeObject* type);
bool is_set(const PyTypeObject* type);
// Whether the class is a dict's, or leaves this method of dict alone.
bool acts_as_dict(Builder& b, PyTypeObject* type, PyObject* method);
Instr* hash_of(Builder& b, Value* key);
struct Probe {
  Instr* entry;  // cpython::kMissing, or where the key is
  Instr* hash;   // if only the key's class can compute it
};
// A probe that declines exits. The profile has the key's class at `operand`.
std::optional<Probe> probe(Builder& b, Value* table, Value* key, int operand);
Instr* is_present(Builder& b, const Probe& probe);
Value* value_at(Builder& b, Instr* entry);
bool load_from_dict(Builder& b, Value* dict, Value* key);
// Of a key that the probe has found. Gives the key that was stored and its value, now ours.
std::array<Value*, 2> remove_from_dict(Builder& b, Value* dict, const Probe& probe);
bool lower_delete_subscript(Builder& b);
bool store_in_dict(Builder& b, Value* dict, Value* key, Value* value);
void insert_in_dict(Builder& b, Value* dict, Value* key, const Probe& probe, Value* value);
// Makes sure that the collector looks at a dict or a tuple that is about to hold a container.
void track(Builder& b, Instr* object);
Value* new_set(Builder& b);
bool add_to_set(Builder& b, Value* set, Value* key);
// A call of what `lru_cache` has made.
bool lower_memoized_call(Builder& b);

// patterns.cpp
bool lower_class_pattern(Builder& b);
bool lower_kind_pattern(Builder& b);
bool lower_length_pattern(Builder& b);

// builtins/classes.cpp. Null where `isinstance` could run foreign code.
Instr* instance_of(Builder& b, Value* value, Value* wanted);

// strings.cpp
void guard_ascii(Builder& b, Value* string);
Value* character(Builder& b, Instr* code);
// The code of a value that is known to be one character, or null.
Instr* character_code(Builder& b, const Value* value);
Instr* compare_strings(Builder& b, Cond cond, Value* left, Value* right);
Value* text_of_int(Builder& b, Value* number);
Instr* find_in_string(Builder& b, Value* string, Value* part);
bool lower_concatenation(Builder& b);
bool lower_format(Builder& b);

// attributes.cpp
struct Lookup {
  Value* value;  // where it is present, and was wanted
  Instr* present;
  std::optional<Address> field = {};  // in place of that, since no value may be null

  Value* take(Builder& b) const { return field ? b.object(b.load(Rep::Object, *field)) : value; }
};
// For an attribute that is found, or not, without running code. The owner's class is known.
std::optional<Lookup> look_up_plainly(Builder& b, Value* owner, PyObject* name, bool wants_value);
bool load_from_instance(Builder& b, Value* owner, PyObject* name);
bool lower_load_attribute(Builder& b);
bool lower_load_special(Builder& b);
bool lower_store_attribute(Builder& b);
bool lower_load_super(Builder& b);
// A call of `object.__setattr__`, as a frozen dataclass makes it.
bool lower_plain_store(Builder& b);
void guard_wrapped_function(Builder& b, const cpython::Attribute& attribute);
// The class that the profile's one target is, guarded. Null if there is no such thing.
PyObject* guard_target(Builder& b, Value* value);

// iteration.cpp
Value* iterator_over(Builder& b, Value* iterable, int operand);
// For code that is entered at the top of a `for` loop: makes its iterator virtual if it can.
void take_over_iterator(Builder& b);
bool lower_get_iterator(Builder& b);
void lower_for(Builder& b);
void lower_loop_end(Builder& b);

// calls.cpp and inlining.cpp
struct Invocation {
  Value* function;
  Unit* unit;
  std::vector<Value*> arguments;
  std::vector<PyObject*> names = {};  // of the last arguments
  ir::Continuation continuation = ir::Continuation::Push;
  // What stays on the stack during the call in place of the instruction's operands.
  std::vector<Value*> kept = {};
  Value* first_result = nullptr;  // stays under those, and under the result
};
bool invoke(Builder& b, Invocation& call);
// The two halves of a return from an inlined frame, which is loud if it has a frame object.
void leave_loudly(Builder& b, Value* result);
void release_after_return(Builder& b, Values dropped, const Sequel& sequel, bool was_loud);
void return_to_caller(Builder& b, Value* result);
// Calls what the class of the first argument defines in Python under this name.
bool invoke_special(Builder& b, PyObject* name, std::initializer_list<Value*> arguments,
                    ir::Continuation continuation);
bool invoke_function(Builder& b, PyObject* function, std::initializer_list<Value*> arguments,
                     ir::Continuation continuation);
// What such a method gives, as a raw int or bool, if it changes nothing. The instruction goes on
// from there, because any exit in the method goes back to before the instruction.
Instr* evaluate_special(Builder& b, PyObject* name, std::initializer_list<Value*> arguments,
                        PyTypeObject* result);
Instr* evaluate_purely(Builder& b, Invocation& call, PyTypeObject* result);
bool lower_enter_with(Builder& b);
void lower_call(Builder& b);
void lower_call_spread(Builder& b);
bool lower_make_function(Builder& b);
void enter_namespaces(Builder& b, Activation& activation);
void guard_namespaces(Builder& b, Value* function, const Unit& unit);

}  // namespace ktjit::frontend
