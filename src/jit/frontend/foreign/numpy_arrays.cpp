// The elements of NumPy's arrays.
#include "jit/frontend/foreign/numpy.h"

namespace ktjit::frontend {
namespace {

using cpython::Dtype;
using cpython::Ndarray;
using cpython::ScalarClass;
using ir::Width;

// Where the profile has the classes of the indices within a tuple.
constexpr int kIndicesOperand = 3;

const ir::Helper kIndexValue =
    helper<cpython::index_value>({.name = "index_value", .traits = ir::kValue});

// Only foreign code changes an array's shape, strides, dtype, flags or memory.
Instr* header(Builder& b, Instr* base, int offset, Width width = Width::Word) {
  return b.load(Rep::Int, {base, offset, heap::kWorld, nullptr, width});
}

Instr* dimensions_of(Builder& b, Instr* array) {
  return header(b, array, offsetof(Ndarray, dimensions), Width::I32);
}

Instr* length_along(Builder& b, Instr* array, int axis) {
  return b.narrow(header(b, header(b, array, offsetof(Ndarray, shape)), 8 * axis), {0, INT64_MAX});
}

const Element& element_for(const ScalarClass& kind) {
  return *element_coded(kind.code == '?' ? 'B' : kind.code);
}

cpython::ArrayForm seen_form(const Builder& b, const Value* array) {
  bool known = cpython::is_ndarray(array->type) && !b.site().has(jit::kMixedDetail);
  return cpython::decode_form(known ? b.site().detail : 0);
}

Instr* raw_index(Builder& b, Value* item, int operand) {
  // NumPy takes a bool for a mask.
  if (PyTypeObject* type = b.type_of(item, operand))
    return type == &PyBool_Type ? nullptr : subscript_operand(b, item, operand);
  auto is_integer = [&](ktree::NodeId id) {
    const ktree::ClassNode* node = b.tree.class_node(id);
    return node &&
           (PyType_IsSubtype(node->type, &PyLong_Type) || cpython::scalar_class(node->type));
  };
  const ktree::TypeSet& seen = b.seen(operand);
  bool mixed = seen.count && !b.site().trouble && std::ranges::all_of(seen, is_integer);
  return mixed ? b.call(kIndexValue, {b.box(item)}) : nullptr;
}

// One index for each axis, or none.
std::vector<Instr*> indices_in(Builder& b, Value* key, int operand, int dimensions) {
  std::vector<Value*> items{key};
  if (b.type_of(key, operand) == &PyTuple_Type) {
    operand = kIndicesOperand;
    if (auto known = known_items(b, key)) {
      items = std::move(*known);
    } else {
      if (b.site().trouble) return {};
      b.guard(Cond::Eq, length_of(b, key), b.integer(dimensions));
      items.clear();
      for (int i = 0; i < dimensions; i++) items.push_back(item_of(b, key, b.integer(i)));
    }
  }
  if (std::ssize(items) != dimensions) return {};
  std::vector<Instr*> indices;
  for (Value* item : items) {
    indices.push_back(raw_index(b, item, operand));
    if (!indices.back()) return {};
  }
  return indices;
}

Address element_address(Builder& b, Instr* array, const ScalarClass& kind,
                        std::span<Instr* const> indices) {
  b.guard(Cond::Eq, dimensions_of(b, array), b.integer(std::ssize(indices)), Reason::Type);
  Instr* dtype = header(b, array, offsetof(Ndarray, dtype));
  b.guard(Cond::Eq, header(b, dtype, offsetof(Dtype, scalar)), b.address(kind.type), Reason::Type);
  b.guard(Cond::Eq, header(b, dtype, offsetof(Dtype, identity)), b.integer(kind.identity),
          Reason::Type);
  Address address{.base = header(b, array, offsetof(Ndarray, data)),
                  .heap = heap::kBuffers,
                  .width = element_for(kind).width,
                  .is_shared = true};
  for (int axis = 0; axis < std::ssize(indices); axis++) {
    Instr* index = index_within(b, indices[axis], length_along(b, array, axis));
    Instr* stride = header(b, header(b, array, offsetof(Ndarray, strides)), 8 * axis);
    if (axis + 1 == std::ssize(indices) && !b.site().has(jit::kStrided)) {
      b.guard(Cond::Eq, stride, b.integer(kind.size));
      address.index = index;
    } else {
      address.base = b.arithmetic(Op::Add, address.base, b.arithmetic(Op::Mul, index, stride));
    }
  }
  return address;
}

Instr* raw_for_store(Builder& b, const ScalarClass& kind, Value* value) {
  PyTypeObject* type = b.type_of(value, 0);
  if (kind.code == '?') {
    return type == &PyBool_Type || type == kind.type ? truth_of(b, value, 0) : nullptr;
  }
  return raw_element(b, element_for(kind), as_number(b, value), 0);
}

}  // namespace

Instr* length_of_ndarray(Builder& b, Value* array) {
  if (!cpython::is_ndarray(array->type) || b.site().trouble) return nullptr;
  b.guard(Cond::Ne, dimensions_of(b, array->object), b.integer(0));
  return length_along(b, array->object, 0);
}

bool load_from_ndarray(Builder& b, Value* array, Value* key) {
  auto [kind, dimensions] = seen_form(b, array);
  std::vector<Instr*> indices = kind ? indices_in(b, key, 1, dimensions) : std::vector<Instr*>();
  if (indices.empty()) return false;
  Instr* raw = b.load(element_for(*kind).rep, element_address(b, array->object, *kind, indices));
  b.finish({make_scalar(b, *kind, raw)});
  return true;
}

bool store_in_ndarray(Builder& b, Value* array, Value* key, Value* value) {
  auto [kind, dimensions] = seen_form(b, array);
  if (!kind) return false;
  if (split_by_class(b, 2, 0, b.frame->index)) return true;
  std::vector<Instr*> indices = indices_in(b, key, 2, dimensions);
  Instr* raw = indices.empty() ? nullptr : raw_for_store(b, *kind, value);
  if (!raw) return false;
  Instr* flags = header(b, array->object, offsetof(Ndarray, flags), Width::I32);
  b.guard(Cond::Eq,
          b.arithmetic(Op::And, flags, b.integer(Ndarray::kWritable | Ndarray::kWarnsOnWrite)),
          b.integer(Ndarray::kWritable));
  b.store(element_address(b, array->object, *kind, indices), raw);
  b.finish({});
  return true;
}

}  // namespace ktjit::frontend
