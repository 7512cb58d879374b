#include "cpython/internal.h"
//
#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstring>

#include "cpython/foreign/ctypes.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/layout.h"
#include "cpython/memory/memory.h"
#include "cpython/objects/attributes.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {
namespace {

using Kind = CType::Kind;

// What ctypes keeps in each of its classes, as far as all releases agree.
struct Storage {
  int is_ready;
  Py_ssize_t size;
  Py_ssize_t alignment;
  Py_ssize_t length;
  void* for_libffi[3];
  PyObject* item;  // a class, or a simple class's code
  void* accessors[3];
  PyObject* parameters;
  PyObject* converters;
  PyObject* result;
  PyObject* result_check;
};

// The rest of it.
struct StorageTail {
  static constexpr int kHoldsGil = 4;
  static constexpr int kSwapsErrno = 8;
  static constexpr int kKnown = 1 | kHoldsGil | kSwapsErrno;
  static constexpr int kOfCalls = 0xFF;
  static constexpr int kFinal = 0x1000;

  PyObject* module;
  int flags;
  bool is_final;  // where it is not among the flags
  const char* format;
};

struct FieldObject {
  PyObject base;
  Py_ssize_t offset;
  Py_ssize_t size;
  Py_ssize_t index;
  PyObject* type;
  void* own_accessors[2];  // for arrays of characters
};

// What `byref` makes. The object that it keeps alive is its last word but one.
struct ReferenceObject {
  PyObject base;
  void* description[2];
  char* address;
};

// From the start of a class. Zero until they are verified.
Py_ssize_t storage_offset = 0;
Py_ssize_t tail_offset = 0;
destructor data_destructor = nullptr;

template <class T>
const T& within(PyTypeObject* type, Py_ssize_t offset) {
  return *reinterpret_cast<const T*>(reinterpret_cast<char*>(type) + offset);
}
const Storage& storage_of(PyTypeObject* type) { return within<Storage>(type, storage_offset); }
const StorageTail& tail_of(PyTypeObject* type) { return within<StorageTail>(type, tail_offset); }

bool is_ours(PyTypeObject* type, std::string_view name) {
  return is_library_type(type, name, "_ctypes");
}

PyTypeObject* root_of(PyTypeObject* type) {
  while (!PyType_HasFeature(type, Py_TPFLAGS_IMMUTABLETYPE)) type = type->tp_base;
  return type;
}

// Such a class leaves `isinstance` and `issubclass` alone.
bool has_stock_metaclass(PyTypeObject* type) { return root_of(Py_TYPE(type)) == Py_TYPE(type); }

Kind kind_of(PyTypeObject* type) {
  static constexpr std::pair<std::string_view, Kind> kRoots[] = {
      {"_ctypes.Array", Kind::Array},         {"_ctypes._Pointer", Kind::Pointer},
      {"_ctypes._SimpleCData", Kind::Simple}, {"_ctypes.Structure", Kind::Record},
      {"_ctypes.Union", Kind::Record},        {"_ctypes.CFuncPtr", Kind::Function}};
  if (Py_IS_TYPE(type, &PyType_Type)) return Kind::Other;
  PyTypeObject* root = root_of(type);
  std::string_view name = root->tp_name;
  const auto* row = std::ranges::find(kRoots, name, &std::pair<std::string_view, Kind>::first);
  bool genuine =
      row != std::end(kRoots) && is_ours(root, name) && root_of(Py_TYPE(type)) == Py_TYPE(root);
  return genuine ? row->second : Kind::Other;
}

// Whether the object owns a reference to this, which is then an object too.
bool refers_to(PyObject* object, PyObject* wanted) {
  traverseproc traverse = root_of(Py_TYPE(object))->tp_traverse;
  auto is_wanted = [](PyObject* one, void* other) -> int { return one == other; };
  return wanted && traverse && traverse(object, is_wanted, wanted);
}

// Of a class written in C, past whatever a subclass puts in front of it.
Ref stock_attribute(PyObject* object, PyObject* name) {
  PyTypeObject* root = root_of(Py_TYPE(object));
  PyObject* descriptor = lookup_in_class(root, name);
  descrgetfunc get = descriptor ? Py_TYPE(descriptor)->tp_descr_get : nullptr;
  Ref value(get ? get(descriptor, object, as_object(root)) : nullptr);
  if (!value) PyErr_Clear();
  return value;
}

// -1 for anything but an int.
int64_t count_in(PyObject* object) {
  int64_t value = 0;
  return object && PyLong_CheckExact(object) && int_value(object, value) ? value : -1;
}

bool has_member_at(PyTypeObject* type, PyObject* name, Py_ssize_t offset) {
  PyObject* member = lookup_in_class(type, name);
  return member && Py_IS_TYPE(member, &PyMemberDescr_Type) &&
         as<PyMemberDescrObject>(member)->d_member->offset == offset;
}

bool fits_data(PyTypeObject* base, const CData& data, const Py_buffer& view) {
  return has_member_at(base, KTJIT_NAME("_b_needsfree_"), offsetof(CData, owns_memory)) &&
         has_member_at(base, KTJIT_NAME("_b_base_"), offsetof(CData, whole)) &&
         has_member_at(base, KTJIT_NAME("_objects"), offsetof(CData, kept)) &&
         data.memory == view.buf && data.size == view.len;
}

void find_storage(PyObject* object, const Py_buffer& view) {
  PyTypeObject* type = Py_TYPE(object);
  PyTypeObject* root = root_of(type);
  PyTypeObject* meta = Py_TYPE(root)->tp_base;
  if (!is_ours(meta, "_ctypes.CType_Type")) return;
  Py_ssize_t start = static_cast<char*>(PyObject_GetTypeData(as_object(type), meta)) -
                     reinterpret_cast<char*>(type);
  for (Py_ssize_t at = start + Py_ssize_t{sizeof(Storage)};
       at + Py_ssize_t{sizeof(StorageTail)} <= meta->tp_basicsize; at += 8) {
    const auto& head = within<Storage>(type, start);
    const auto& tail = within<StorageTail>(type, at);
    if (tail.module == PyType_GetModule(root) && view.format && tail.format == view.format &&
        head.is_ready == 1 && head.size == view.len && head.length == as<CData>(object)->length) {
      storage_offset = start;
      tail_offset = at;
    }
  }
}

// Whether it is the `from_param` that ctypes gives a class, bound to that class.
bool is_stock_converter(PyObject* converter) {
  if (!Py_IS_TYPE(converter, &PyCMethod_Type)) return false;
  const auto* method = as<PyCMethodObject>(converter);
  PyObject* self = method->func.m_self;
  if (!self || !PyType_Check(self) || method->func.m_ml->ml_name != std::string_view("from_param"))
    return false;
  auto* type = as<PyTypeObject>(self);
  CType declared = c_type_of(type);
  bool has_its_own = declared.code == 'P' || declared.code == 'z';
  return declared.kind != Kind::Other && has_stock_metaclass(type) &&
         method->mm_class == (has_its_own ? type : Py_TYPE(type));
}

bool fits_function(PyObject* object, PyObject* parameters, PyObject* result) {
  return root_of(Py_TYPE(object))->tp_basicsize == sizeof(CFunction) &&
         stock_attribute(object, KTJIT_NAME("restype")).get() == result &&
         stock_attribute(object, KTJIT_NAME("argtypes")).get() ==
             (parameters ? parameters : Py_None) &&
         stock_attribute(object, KTJIT_NAME("errcheck")).get() == Py_None;
}

bool holds_characters(PyTypeObject* type) { return c_type_of(type).code == 'c'; }

// The object within what `byref` has made, or null. Other converters make objects of the same
// class, whose addresses lead elsewhere.
PyObject* referent_of(PyObject* value) {
  PyTypeObject* type = Py_TYPE(value);
  if (!is_ours(type, "_ctypes.CArgObject") ||
      type->tp_basicsize < Py_ssize_t{sizeof(ReferenceObject)} + 16) {
    return nullptr;
  }
  PyObject* object = field_at(value, type->tp_basicsize - 16);
  if (!refers_to(value, object) || kind_of(Py_TYPE(object)) == Kind::Other) return nullptr;
  auto offset = reinterpret_cast<uintptr_t>(as<ReferenceObject>(value)->address) -
                reinterpret_cast<uintptr_t>(as<CData>(object)->memory);
  return offset < static_cast<uintptr_t>(as<CData>(object)->size) ? object : nullptr;
}

intptr_t first_word(PyObject* data) {
  intptr_t word = 0;
  std::memcpy(&word, as<CData>(data)->memory, sizeof word);
  return word;
}

// Surplus arguments do no harm, and the variadic form also sets the count that `printf` needs.
template <class Result, size_t... Word, size_t... Real>
[[gnu::always_inline]] inline Result call_address(intptr_t address, const int64_t* arguments,
                                                  std::index_sequence<Word...> /*words*/,
                                                  std::index_sequence<Real...> /*reals*/) {
  return reinterpret_cast<Result (*)(...)>(address)(
      arguments[Word]..., std::bit_cast<double>(arguments[sizeof...(Word) + Real])...);
}

template <class Result, class Wider, int Words, int Reals>
Wider call_raw(PyObject* function, intptr_t holds_gil, int* saved, const int64_t* arguments) {
  intptr_t address = first_word(function);
  PyThreadState* thread = holds_gil ? nullptr : PyEval_SaveThread();
  if (saved) std::swap(errno, *saved);
  auto result = call_address<Result>(address, arguments, std::make_index_sequence<Words>(),
                                     std::make_index_sequence<Reals>());
  if (saved) std::swap(errno, *saved);
  if (!thread) return result;
  PyEval_RestoreThread(thread);
  // The function has taken the GIL by itself and left an error, which becomes a SystemError.
  if (thread->current_exception) [[unlikely]]
    _Py_CheckFunctionResult(thread, function, Py_None, nullptr);
  return result;
}

// A string may lie in an argument, so it is copied while the caller still holds those.
template <int Words, int Reals>
PyObject* call_for_object(PyObject* function, intptr_t holds_gil, int* saved,
                          const int64_t* arguments) {
  PyObject* own = as<CFunction>(function)->result;
  Ref declared = Ref::borrow(own ? own : storage_of(Py_TYPE(function)).result);
  char* address = call_raw<char*, char*, Words, Reals>(function, holds_gil, saved, arguments);
  if (PyErr_Occurred()) return nullptr;
  auto* type = as<PyTypeObject>(declared.get());
  PyObject* code = storage_of(type).item;
  if (PyUnicode_Check(code)) {
    if (!address) return Py_None;
    return PyUnicode_READ_CHAR(code, 0) == 'z' ? PyBytes_FromString(address)
                                               : PyLong_FromVoidPtr(address);
  }
  PyObject* pointer =
      root_of(type)->tp_new(type, Py_GetConstantBorrowed(Py_CONSTANT_EMPTY_TUPLE), nullptr);
  if (pointer)
    std::memcpy(as<CData>(pointer)->memory, static_cast<void*>(&address), sizeof address);
  return pointer;
}

template <int Words, int Reals>
CCaller sized_caller(CCaller::Result result) {
  const void* by_result[] = {
      reinterpret_cast<const void*>(call_raw<int64_t, int64_t, Words, Reals>),
      reinterpret_cast<const void*>(call_raw<double, double, Words, Reals>),
      reinterpret_cast<const void*>(call_raw<float, double, Words, Reals>),
      reinterpret_cast<const void*>(call_for_object<Words, Reals>)};
  return {by_result[static_cast<size_t>(result)], Words, Reals};
}

}  // namespace

void learn_ctypes(PyObject* object) {
  if (storage_offset || kind_of(Py_TYPE(object)) == Kind::Other) return;
  PyTypeObject* base = root_of(Py_TYPE(object))->tp_base;
  if (!is_ours(base, "_ctypes._CData") || base->tp_basicsize != sizeof(CData)) return;
  Py_buffer view{};
  if (base->tp_as_buffer->bf_getbuffer(object, &view, PyBUF_FULL_RO) < 0) return PyErr_Clear();
  if (fits_data(base, *as<CData>(object), view)) find_storage(object, view);
  if (storage_offset) data_destructor = base->tp_dealloc;
  Py_XDECREF(view.obj);
}

bool is_bare_c_data(PyObject* object, const PyTypeObject* base) {
  return base->tp_dealloc == data_destructor &&
         (!as<CData>(object)->kept || as<CData>(object)->kept == Py_None);
}

// The class's own attributes say what its storage should hold, unless someone has changed them.
CType c_type_of(PyTypeObject* type) {
  Kind kind = type && storage_offset ? kind_of(type) : Kind::Other;
  if (kind == Kind::Other || storage_of(type).is_ready != 1) return {};
  const Storage& storage = storage_of(type);
  const StorageTail& tail = tail_of(type);
  CType found{.kind = kind,
              .is_final = kind != Kind::Record || tail.is_final || tail.flags & StorageTail::kFinal,
              .root = root_of(type),
              .size = storage.size,
              .length = storage.length};
  if (kind == Kind::Record || kind == Kind::Function) return found;
  PyObject* item = lookup_in_class(type, KTJIT_NAME("_type_"));
  if (!item || item != storage.item) return {};
  if (kind == Kind::Simple) {
    std::string_view code = PyUnicode_Check(item) ? text_of(item) : "";
    found.code = code.size() == 1 && tail.format && tail.format[0] == '<' ? code[0] : '\0';
    found.unwraps = type->tp_base == found.root;
    return found;
  }
  found.item = as<PyTypeObject>(item);
  bool agrees = kind == Kind::Pointer ||
                count_in(lookup_in_class(type, KTJIT_NAME("_length_"))) == storage.length;
  return agrees && PyType_Check(item) ? found : CType{};
}

std::optional<CField> c_field_of(PyObject* descriptor) {
  PyTypeObject* kind = Py_TYPE(descriptor);
  if ((!is_ours(kind, "_ctypes.CField") && !is_ours(kind, "ctypes.CField")) ||
      kind->tp_basicsize < Py_ssize_t{sizeof(FieldObject)}) {
    return std::nullopt;
  }
  const auto* field = as<FieldObject>(descriptor);
  if (!refers_to(descriptor, field->type) || !PyType_Check(field->type) ||
      field->own_accessors[0] || field->own_accessors[1] ||
      std::max(field->offset, field->index) > INT32_MAX) {
    return std::nullopt;
  }
  auto* type = as<PyTypeObject>(field->type);
  // A bit field reports its bits in place of a size.
  bool whole = count_in(stock_attribute(descriptor, KTJIT_NAME("size")).get()) == field->size &&
               c_type_of(type).size == field->size;
  if (!whole || count_in(stock_attribute(descriptor, KTJIT_NAME("offset")).get()) != field->offset)
    return std::nullopt;
  return CField{type, static_cast<int>(field->offset), static_cast<int>(field->index)};
}

PyObject* new_c_part(PyTypeObject* type, PyObject* whole, char* memory, Py_ssize_t index) {
  auto* part = as<CData>(type->tp_alloc(type, 0));
  if (!part) return nullptr;
  part->memory = memory;
  part->whole = Py_NewRef(whole);
  part->size = storage_of(type).size;
  part->length = storage_of(type).length;
  part->index = index;
  return as_object(part);
}

std::optional<CSignature> c_signature_of(PyObject* object) {
  PyTypeObject* type = Py_TYPE(object);
  learn_ctypes(object);
  CType own = c_type_of(type);
  if (own.kind != Kind::Function || monitoring::is_audited() ||
      own.root->tp_basicsize != sizeof(CFunction))
    return std::nullopt;
  const auto* function = as<CFunction>(object);
  const Storage& shared = storage_of(type);
  PyObject* converters = function->converters ? function->converters : shared.converters;
  PyObject* result = function->result ? function->result : shared.result;
  int flags = tail_of(type).flags & StorageTail::kOfCalls;
  if (function->result_check || function->directions || shared.result_check || !result ||
      flags & ~StorageTail::kKnown ||
      flags != count_in(lookup_in_class(type, KTJIT_NAME("_flags_"))) ||
      !fits_function(object, function->parameters ? function->parameters : shared.parameters,
                     result) ||
      (result != Py_None && !PyType_Check(result))) {
    return std::nullopt;
  }
  CSignature signature{.type = type,
                       .result = result,
                       .has_own_parameters = function->converters != nullptr,
                       .has_own_result = function->result != nullptr,
                       .holds_gil = (flags & StorageTail::kHoldsGil) != 0,
                       .swaps_errno = (flags & StorageTail::kSwapsErrno) != 0};
  if (!converters) return signature;
  if (!refers_to(function->converters ? object : as_object(type), converters) ||
      !PyTuple_CheckExact(converters) || Py_SIZE(converters) > CSignature::kMaxParameters) {
    return std::nullopt;
  }
  for (; signature.count < Py_SIZE(converters); signature.count++) {
    PyObject* converter = PyTuple_GET_ITEM(converters, signature.count);
    if (!is_stock_converter(converter)) return std::nullopt;
    const auto* method = as<PyCFunctionObject>(converter);
    signature.parameters[signature.count] = {as<PyTypeObject>(method->m_self), method->m_ml};
  }
  return signature;
}

intptr_t address_argument(PyObject* value, PyTypeObject* declared, intptr_t code) {
  PyTypeObject* type = Py_TYPE(value);
  bool is_array = !code && kind_of(declared) == Kind::Array;
  auto memory = [&] { return reinterpret_cast<intptr_t>(as<CData>(value)->memory); };
  if (is_array) return type == declared ? memory() : kNoAddress;
  if (value == Py_None) return 0;
  if (code && type == &PyBytes_Type) return reinterpret_cast<intptr_t>(PyBytes_AS_STRING(value));
  if (code == 'P' && type == &PyLong_Type) return low_bits(value);
  auto* wanted = code ? nullptr : as<PyTypeObject>(storage_of(declared).item);
  if (type == wanted) return memory();
  // The converters ask `isinstance` first, which may run code or take the value for something else.
  if (wanted && (!has_stock_metaclass(wanted) || is_instance(value, wanted))) return kNoAddress;
  if (type == declared) return first_word(value);
  auto suits = [&](PyTypeObject* item) {
    return code == 'P' || (code == 'z' ? holds_characters(item) : item == wanted);
  };
  if (is_instance(value, declared)) return kNoAddress;
  Kind kind = kind_of(type);
  if (kind == Kind::Array || kind == Kind::Pointer) {
    if (!suits(as<PyTypeObject>(storage_of(type).item))) return kNoAddress;
    return kind == Kind::Array ? memory() : first_word(value);
  }
  PyObject* referent = referent_of(value);
  return referent && suits(Py_TYPE(referent))
             ? reinterpret_cast<intptr_t>(as<ReferenceObject>(value)->address)
             : kNoAddress;
}

int* private_errno() {
  constexpr const char* kCapsule = "_ctypes pymem";
  PyObject* dict = PyThreadState_GetUnchecked()->dict;
  PyObject* capsule =
      dict && is_namespace(dict) ? find_name(dict, KTJIT_NAME("ctypes.error_object")) : nullptr;
  return PyCapsule_IsValid(capsule, kCapsule)
             ? static_cast<int*>(PyCapsule_GetPointer(capsule, kCapsule))
             : nullptr;
}

CCaller c_caller(CCaller::Result result, int words, int reals) {
  constexpr int kRegisters = 6;
  if (!words && reals <= 2) return sized_caller<0, 2>(result);
  if (words <= kRegisters && !reals) return sized_caller<kRegisters, 0>(result);
  if (words <= kRegisters) return sized_caller<kRegisters, CSignature::kMaxReals>(result);
  return sized_caller<CSignature::kMaxParameters, CSignature::kMaxReals>(result);
}

}  // namespace ktjit::cpython
