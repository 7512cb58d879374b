#include "cpython/internal.h"
//
#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

#include "cpython/interpreter/generators.h"
#include "cpython/interpreter/monitoring.h"
#include "cpython/memory/heap.h"
#include "cpython/memory/last_words.h"
#include "cpython/objects/tables.h"

namespace ktjit::cpython {
namespace {

// By descriptor: the names in `sys` of a standard stream, and of the original one.
constexpr std::array<std::array<const char*, 2>, 3> kStreams{
    {{"stdin", "__stdin__"}, {"stdout", "__stdout__"}, {"stderr", "__stderr__"}}};

Ref attribute(PyObject* object, const char* name) {
  Ref value(object ? PyObject_GetAttrString(object, name) : nullptr);
  PyErr_Clear();
  return value;
}

bool is_set(PyObject* object) { return !object || PyObject_Not(object) != 1; }

// Sockets and directory iterators have something to say, and are in no list.
bool has_other_descriptors() {
  std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir("/proc/self/fd"), closedir);
  if (!folder) return true;
  while (const dirent* entry = readdir(folder.get())) {
    int number = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
    struct stat status{};
    if (number == dirfd(folder.get()) || fstat(number, &status)) continue;
    bool is_stream =
        number < std::ssize(kStreams) && PySys_GetObject(kStreams[number][1]) != Py_None;
    if (S_ISDIR(status.st_mode) || (S_ISSOCK(status.st_mode) && !is_stream)) return true;
  }
  return false;
}

// A program that reaches the C API through ctypes can make capsules without an extension.
bool calls_c_api() {
  Ref ctypes(PyImport_GetModule(KTJIT_NAME("ctypes")));
  Ref names = attribute(attribute(ctypes.get(), "pythonapi").get(), "__dict__");
  PyObject* name = nullptr;
  for (Py_ssize_t at = 0; names && PyDict_Next(names.get(), &at, &name, nullptr);) {
    if (text_of(name).starts_with("Py")) return true;
  }
  return false;
}

// Whether anything else could still run, or would be told what dies.
bool is_watched(PyThreadState* thread) {
  bool is_alone = PyInterpreterState_Head() == thread->interp && !thread->next && !thread->prev;
  bool is_embedded = !std::string_view(program_invocation_short_name).starts_with("python");
  if (!is_alone || is_embedded || heap.collector->debug || monitoring::others_listen(thread) ||
      monitoring::is_audited() || is_set(attribute(PySys_GetObject("flags"), "verbose").get())) {
    return true;
  }
  Ref collector(PyImport_GetModule(KTJIT_NAME("gc")));
  // What is frozen may have last words too.
  return collector &&
         (is_set(attribute(collector.get(), "callbacks").get()) ||
          is_set(Ref(PyObject_CallMethod(collector.get(), "get_freeze_count", nullptr)).get()));
}

// The layer under one of the `io` module's own files. No Python code runs.
Ref layer_under(PyObject* file) {
  std::string_view name = Py_TYPE(file)->tp_name;
  if (name == "_io.TextIOWrapper") return attribute(file, "buffer");
  return name.starts_with("_io.Buffered") ? attribute(file, "raw") : Ref();
}

// An attribute of its own could stand in for `flush` or `close`.
bool is_plain_file(PyObject* file) {
  if (!PyType_HasFeature(Py_TYPE(file), Py_TPFLAGS_IMMUTABLETYPE) ||
      !std::string_view(Py_TYPE(file)->tp_name).starts_with("_io.")) {
    return false;
  }
  Ref attributes = attribute(file, "__dict__");
  PyObject* value = nullptr;
  for (Py_ssize_t at = 0; attributes && PyDict_Next(attributes.get(), &at, nullptr, &value);) {
    if (PyCallable_Check(value)) return false;
  }
  return bool(attributes);
}

bool has_nothing_to_flush(PyObject* file) {
  if (!is_plain_file(file)) return false;
  if (Ref layer = layer_under(file)) return has_nothing_to_flush(layer.get());
  std::string_view name = Py_TYPE(file)->tp_name;
  return name == "_io.StringIO" ||
         (name == "_io.FileIO" && attribute(file, "closed").get() == Py_True);
}

// Each entry of an exception table starts with a set bit, and every generator has one entry.
bool may_catch_closing(PyObject* generator) {
  Ref code(as_object(PyGen_GetCode(as<PyGenObject>(generator))));
  PyObject* table = as<PyCodeObject>(code.get())->co_exceptiontable;
  std::string_view bytes(PyBytes_AS_STRING(table), PyBytes_GET_SIZE(table));
  return is_delegating(generator) ||
         std::ranges::count_if(bytes, [](char byte) { return byte & 0x80; }) > 1;
}

// The standard library's callbacks that only strike an entry from one of its tables.
bool only_keeps_books(PyObject* reference) {
  PyObject* callback = as<PyWeakReference>(reference)->wr_callback;
  static constexpr std::string_view kNames[] = {
      "_destroy",
      "clear_locals",
      "_localdummy_destroyed",
      "_ctypes.DictRemover",
      "logging:_removeHandlerRef",
      "weakref:WeakKeyDictionary.__init__.<locals>.remove",
      "_weakrefset:WeakSet.__init__.<locals>._remove",
  };
  std::string name = Py_TYPE(callback)->tp_name;
  if (PyCFunction_Check(callback)) {
    name = as<PyCFunctionObject>(callback)->m_ml->ml_name;
  } else if (PyFunction_Check(callback)) {
    const PyFunctionObject& function = *as<PyFunctionObject>(callback);
    if (!function.func_module || !PyUnicode_Check(function.func_module)) return false;
    name = text_of(function.func_module);
    name.append(":").append(text_of(function.func_qualname));
  } else if (!PyType_HasFeature(Py_TYPE(callback), Py_TPFLAGS_IMMUTABLETYPE)) {
    // `weakref.finalize` does nothing once its exit function has run.
    return name == "finalize" &&
           _PyType_Lookup(Py_TYPE(callback), KTJIT_NAME("_shutdown")) == Py_True;
  }
  if (name != "weakref:WeakValueDictionary.__init__.<locals>.remove")
    return std::ranges::count(kNames, name);
  Ref key = attribute(reference, "key");
  return key && hash_of(key.get()) != kNoHash;
}

// Whether the name of a module or a capsule starts with a module of the standard library.
bool is_standard(std::string_view name) {
  PyObject* standard = PySys_GetObject("stdlib_module_names");
  Ref package(PyUnicode_FromString(std::string(name.substr(0, name.find_first_of(". /"))).c_str()));
  return standard && package && PySet_Contains(standard, package.get()) == 1;
}

// Its objects and its state may do anything as they die. Three standard ones write files then.
bool is_foreign_extension(PyObject* module) {
  PyObject* path = PyDict_GetItemString(PyModule_GetDict(module), "__file__");
  bool is_library = path && PyUnicode_Check(path) && text_of(path).ends_with(".so");
  if (!is_library && !PyModule_GetDef(module) && !PyModule_GetState(module)) return false;
  Ref full(PyModule_GetNameObject(module));
  std::string_view name = full ? text_of(full.get()) : "";
  if (name == "_dbm" || name == "_gdbm" || name == "_tkinter") return true;
  return name != "ktjit._engine" && !is_standard(name);
}

bool is_foreign_capsule(PyObject* object) {
  if (!PyCapsule_CheckExact(object) || !PyCapsule_GetDestructor(object)) return false;
  const char* name = PyCapsule_GetName(object);
  return !name || !is_standard(name);
}

class Inventory {
 public:
  // False if any object has last words.
  bool take() {
    for (auto [name, original] : kStreams) {
      if (!note_stream(name, original)) return false;
    }
    for (gc_generation& generation : generations_of(*heap.collector)) {
      PyGC_Head* list = &generation.head;
      for (PyGC_Head* link = _PyGCHead_NEXT(list); link != list; link = _PyGCHead_NEXT(link))
        note(_Py_FROM_GC(link));
    }
    // Asking them makes objects, which must not happen during the walk.
    return std::ranges::none_of(doubtful_,
                                [&](const Ref& one) { return has_last_words(one.get()); });
  }

  std::vector<Ref> values_of_modules() const {
    std::vector<Ref> values;
    for (const Ref& one : doubtful_) {
      PyObject* names = PyModule_Check(one.get()) ? PyModule_GetDict(one.get()) : nullptr;
      PyObject* value = nullptr;
      for (Py_ssize_t at = 0; names && PyDict_Next(names, &at, nullptr, &value);) {
        if (!std::ranges::count(streams_, value)) values.push_back(Ref::borrow(value));
      }
    }
    return values;
  }

 private:
  // CPython flushes the streams that are in use, and closing them leaves their descriptors open.
  bool note_stream(const char* name, const char* original) {
    PyObject* stream = PySys_GetObject(name);
    if (stream != PySys_GetObject(original)) return false;
    if (!stream || Py_IsNone(stream)) return true;
    for (Ref layer = Ref::borrow(stream); layer; layer = layer_under(layer.get())) {
      if (!is_plain_file(layer.get())) return false;
      streams_.push_back(layer.get());
    }
    return attribute(streams_.back(), "closefd").get() == Py_False;
  }

  // A capsule is in no list, but what holds it is.
  static int note_capsule(PyObject* object, void* inventory) {
    if (PyCapsule_CheckExact(object))
      static_cast<Inventory*>(inventory)->doubtful_.push_back(Ref::borrow(object));
    return 0;
  }

  void note(PyObject* object) {
    PyTypeObject* type = Py_TYPE(object);
    if (seeks_capsules_) type->tp_traverse(object, note_capsule, this);
    if (type == quiet_type_) return;
    if (type->tp_finalize || type->tp_del || PyWeakref_Check(object) || PyModule_Check(object)) {
      doubtful_.push_back(Ref::borrow(object));
    } else {
      quiet_type_ = type;
    }
  }

  bool has_last_words(PyObject* object) const {
    if (is_foreign_capsule(object) || (PyModule_Check(object) && is_foreign_extension(object)))
      return true;
    if (PyWeakref_Check(object)) {
      const PyWeakReference& reference = *as<PyWeakReference>(object);
      if (reference.wr_callback && !is_immortal(reference.wr_object) && !only_keeps_books(object)) {
        return true;
      }
    }
    if (!Py_TYPE(object)->tp_finalize && !Py_TYPE(object)->tp_del) return false;
    if (PyGen_CheckExact(object)) return is_suspended(object) && may_catch_closing(object);
    if (PyCoro_CheckExact(object)) return is_suspended(object) || !has_started(object);
    return !std::ranges::count(streams_, object) && !has_nothing_to_flush(object);
  }

  std::vector<PyObject*> streams_;  // the standard ones, and the layers under them
  std::vector<Ref> doubtful_;
  PyTypeObject* quiet_type_ = nullptr;
  const bool seeks_capsules_ = calls_c_api();
};

}  // namespace

std::optional<std::vector<Ref>> roots_of_silent_heap() {
  if (is_watched(PyThreadState_Get()) || has_other_descriptors()) return std::nullopt;
  Inventory inventory;
  if (!inventory.take()) return std::nullopt;
  return inventory.values_of_modules();
}

}  // namespace ktjit::cpython
