#include "cpython/memory/heap.h"
//
#include <algorithm>

#include "cpython/interpreter/spreading.h"
#include "cpython/layout.h"

namespace ktjit::cpython {

static_assert(PyLong_SHIFT == kDigitBits && sizeof(PyLongObject) == kIntStride);

const Layout layout = {
    .thread = {offsetof(PyThreadState, eval_breaker),
               offsetof(PyThreadState, py_recursion_remaining),
               offsetof(PyThreadState, current_frame), offsetof(PyThreadState, datastack_top),
               offsetof(PyThreadState, datastack_limit), offsetof(PyThreadState, datastack_chunk),
               offsetof(_PyStackChunk, data), offsetof(PyThreadState, exc_info),
               release::kProfiledFrameOffset, release::kProfiledCountOffset},
    .frame = {offsetof(Frame, f_executable), offsetof(Frame, previous), offsetof(Frame, f_funcobj),
              offsetof(Frame, f_globals), offsetof(Frame, f_builtins), offsetof(Frame, f_locals),
              offsetof(Frame, frame_obj), offsetof(Frame, instr_ptr), release::kFrameDepthOffset,
              offsetof(Frame, return_offset), offsetof(Frame, localsplus)},
    .generator = {offsetof(PyGenObject, gi_iframe), offsetof(PyGenObject, gi_frame_state),
                  offsetof(PyGenObject, gi_exc_state), offsetof(_PyErr_StackItem, previous_item)},
    .code = {offsetof(PyCodeObject, co_framesize), offsetof(PyCodeObject, co_code_adaptive)},
    .function = {offsetof(PyFunctionObject, func_code), offsetof(PyFunctionObject, func_globals),
                 offsetof(PyFunctionObject, func_builtins),
                 offsetof(PyFunctionObject, func_defaults),
                 offsetof(PyFunctionObject, func_closure), offsetof(PyFunctionObject, vectorcall)},
    .values = {offsetof(PyDictValues, capacity), offsetof(PyDictValues, size),
               offsetof(PyDictValues, valid), offsetof(PyDictValues, values),
               static_cast<int>(MANAGED_DICT_OFFSET), offsetof(PyDictKeysObject, dk_nentries)},
    .view = {offsetof(PyMemoryViewObject, flags), _Py_MEMORYVIEW_RELEASED | _Py_MEMORYVIEW_PIL,
             offsetof(PyMemoryViewObject, mbuf), offsetof(_PyManagedBufferObject, flags),
             _Py_MANAGED_BUFFER_RELEASED, offsetof(PyMemoryViewObject, view.buf),
             offsetof(PyMemoryViewObject, view.readonly), offsetof(PyMemoryViewObject, view.ndim),
             offsetof(PyMemoryViewObject, view.format), offsetof(PyMemoryViewObject, view.shape),
             offsetof(PyMemoryViewObject, view.strides)},
    .string = {offsetof(PyASCIIObject, length), offsetof(PyASCIIObject, state),
               sizeof(PyASCIIObject), 0x60},
    .type = offsetof(PyObject, ob_type),
    .size = offsetof(PyVarObject, ob_size),
    .float_value = offsetof(PyFloatObject, ob_fval),
    .int_tag = offsetof(PyLongObject, long_value.lv_tag),
    .int_digits = offsetof(PyLongObject, long_value.ob_digit),
    .list_items = offsetof(PyListObject, ob_item),
    .list_allocated = offsetof(PyListObject, allocated),
    .tuple_items = offsetof(PyTupleObject, ob_item),
    .bytes_data = offsetof(PyBytesObject, ob_sval),
    .bytearray_data = offsetof(PyByteArrayObject, ob_start),
    .array_items = offsetof(ArrayObject, items),
    .array_descriptor = offsetof(ArrayObject, descriptor),
    .cell_value = offsetof(PyCellObject, ob_ref),
    .dict_size = offsetof(PyDictObject, ma_used),
    .dict_watchers = release::kDictWatchersOffset,
    .set_size = offsetof(PySetObject, used),
    .module_dict = offsetof(PyModuleObject, md_dict),
    .method_function = offsetof(PyMethodObject, im_func),
    .method_self = offsetof(PyMethodObject, im_self),
    .builtin_definition = offsetof(PyCFunctionObject, m_ml),
    .builtin_self = offsetof(PyCFunctionObject, m_self),
    .descriptor_definition = offsetof(PyMethodDescrObject, d_method),
    .holder_container = offsetof(ContainerHolder, container),
    .iterator_index = offsetof(SequenceIterator, index),
    .iterator_sequence = offsetof(SequenceIterator, sequence),
    .range_next = offsetof(_PyRangeIterObject, start),
    .range_step = offsetof(_PyRangeIterObject, step),
    .range_remaining = offsetof(_PyRangeIterObject, len),
    .range_start = offsetof(RangeObject, start),
    .enumerate_index = offsetof(EnumerateObject, index),
    .enumerate_iterator = offsetof(EnumerateObject, iterator),
    .enumerate_result = offsetof(EnumerateObject, result),
    .zip_iterators = offsetof(ZipObject, iterators),
    .zip_result = offsetof(ZipObject, result),
    .zip_is_strict = offsetof(ZipObject, strict),
    .deque_limit = offsetof(DequeObject, limit),
    .type_indexing = release::kIndexingOffset,
    .tagged_slots = release::kTaggedSlots,
    .immortal_flag = 6,
    .releases_backwards = release::kReleasesBackwards,
    .overwritten_locals_survive = release::kOverwrittenLocalsSurvive,
    .untracks_dicts = release::kUntracksDicts,
    .placeholder_watchers = release::kPlaceholderWatchers,
};

Discoveries found;

namespace {

PyTypeObject marker_type = {PyVarObject_HEAD_INIT(&PyType_Type, 0) "ktjit.marker"};  // NOLINT
struct Marker {
  PyObject base;
} markers[] = {{PyObject_HEAD_INIT(&marker_type)}, {PyObject_HEAD_INIT(&marker_type)}};

bool find_cached_objects() {
  auto cached = [](int64_t value) { return is_immortal(Ref(PyLong_FromLong(value)).get()); };
  while (cached(found.small_int_low - 1)) found.small_int_low--;
  while (cached(found.small_int_high + 1)) found.small_int_high++;
  found.smallest_int = PyLong_FromLong(found.small_int_low);
  for (int64_t value = found.small_int_low; value <= found.small_int_high; value++) {
    char* expected = as<char>(found.smallest_int) + (value - found.small_int_low) * kIntStride;
    if (as<char>(PyLong_FromLong(value)) != expected) return false;
  }
  for (int code = 0; code < 256; code++) {
    found.characters[code] = PyUnicode_FromOrdinal(code);
    if (!is_immortal(found.characters[code])) return false;
  }
  auto ascii_bits = [](PyObject* string) {
    return as<uint8_t>(string)[layout.string.state] & layout.string.ascii_mask;
  };
  return found.small_int_high >= 255 && ascii_bits(found.characters['a']) == 0x60 &&
         ascii_bits(found.characters[200]) != 0x60;
}

// The interpreter's state moves between micro releases, so this looks for a hook that it has set.
bool find_eval_hook() {
  PyInterpreterState* interpreter = PyInterpreterState_Get();
  _PyFrameEvalFunction before = _PyInterpreterState_GetEvalFrameFunc(interpreter);
  _PyFrameEvalFunction probe = [](PyThreadState* thread, Frame* frame, int throwing) {
    return _PyEval_EvalFrameDefault(thread, frame, throwing);
  };
  _PyInterpreterState_SetEvalFrameFunc(interpreter, probe);
  auto* words = reinterpret_cast<_PyFrameEvalFunction*>(interpreter);
  auto* end = words + 2 * offsetof(PyInterpreterState, eval_frame) / sizeof probe;
  auto* word = std::find(words, end, probe);
  _PyInterpreterState_SetEvalFrameFunc(interpreter, before);
  found.eval_hook = word;
  return word != end;
}

// The bits follow the table of callbacks.
void find_function_watchers() {
  PyFunction_WatchCallback probe = [](PyFunction_WatchEvent, PyFunctionObject*, PyObject*) {
    return 0;
  };
  int id = PyFunction_AddWatcher(probe);
  if (id < 0) return PyErr_Clear();
  auto* words = reinterpret_cast<PyFunction_WatchCallback*>(PyInterpreterState_Get());
  auto* end = words + 2 * offsetof(PyInterpreterState, func_watchers) / sizeof probe;
  auto* word = std::find(words, end, probe);
  const auto* bits = reinterpret_cast<uint8_t*>(word - id + FUNC_MAX_WATCHERS);
  bool was_set = word != end && *bits >> id & 1;
  PyFunction_ClearWatcher(id);
  if (was_set && !(*bits >> id & 1)) found.function_watchers = bits;
}

constexpr char kSpecimens[] = R"(
class Plain:
    def __init__(self):
        self.first, self.second = 1, 2
def generate(argument):
    yield
items = [None, None, None]
def advanced(iterator):
    next(iterator)
    return iterator
def spread(f):
    f(*()), f(*[]), f(*(), **{}), f(*[], **{}), f(*(), k=0), f(*[], k=0)
specimens = (Plain(), generate(items), items, advanced(iter(items)), advanced(iter("ab")),
             advanced(enumerate(items, 6)), zip(items, items), advanced(iter(dict(a=1, b=2).items())),
             range(3, 9, 2), advanced(iter(range(3, 9, 2))), property(generate, advanced),
             staticmethod(generate), generate, advanced(reversed(items)),
             advanced(iter({2, 3, 4})))
)";

bool check_specimens(PyObject* specimens) {
  PyObject** next = &PyTuple_GET_ITEM(specimens, 0);
  PyObject* plain = *next++;
  auto* generator = as<PyGenObject>(*next++);
  PyObject* items = *next++;
  auto* list_iterator = as<SequenceIterator>(*next++);
  auto* string_iterator = as<SequenceIterator>(*next++);
  auto* enumerate = as<EnumerateObject>(*next++);
  auto* zip = as<ZipObject>(*next++);
  auto* dict_iterator = as<DictIterator>(*next++);
  auto* range = as<RangeObject>(*next++);
  auto* range_iterator = as<_PyRangeIterObject>(*next++);
  auto* property = as<PropertyObject>(*next++);
  auto* static_method = as<ContainerHolder>(*next++);
  auto* function = as<PyFunctionObject>(*next++);
  auto* reversed = as<SequenceIterator>(*next++);
  auto* set_iterator = as<SetIterator>(*next++);
  found.stock_vectorcall = function->vectorcall;
  if (Ref method{PyMethod_New(as_object(function), plain)}) {
    found.method_vectorcall = as<PyMethodObject>(method.get())->vectorcall;
  }
  if (Ref atoms{PyList_AsTuple(items)}) found.untracks_tuples = !PyObject_GC_IsTracked(atoms.get());
  found.instance_dealloc = Py_TYPE(plain)->tp_dealloc;
  found.ascii_iterator = Py_TYPE(&string_iterator->base);
  Frame* frame = release::frame_of(generator);
  PyDictValues* values = inline_values(plain);
  return found.method_vectorcall && PyType_HasFeature(Py_TYPE(plain), Py_TPFLAGS_INLINE_VALUES) &&
         values->valid && values->size == 2 && values->values[1] == PyLong_FromLong(2) &&
         shared_keys(Py_TYPE(plain))->dk_nentries == 2 &&
         generator->gi_frame_state == FRAME_CREATED && frame->f_globals == function->func_globals &&
         release::peek(frame->localsplus[0]) == items && release::depth(frame) == 1 &&
         list_iterator->index == 1 && list_iterator->sequence == items &&
         string_iterator->index == 1 && reversed->index == 1 && reversed->sequence == items &&
         enumerate->index == 7 && !enumerate->long_index && zip->size == 2 && !zip->strict &&
         dict_iterator->used == 2 && dict_iterator->position == 1 &&
         dict_iterator->remaining == 1 && set_iterator->used == 3 && set_iterator->position == 3 &&
         set_iterator->remaining == 2 && range->stop == PyLong_FromLong(9) &&
         range->length == PyLong_FromLong(3) && range_iterator->start == 5 &&
         range_iterator->len == 2 && property->getter == as_object(function) &&
         static_method->container == as_object(function);
}

bool check_thread() {
  PyThreadState* thread = PyThreadState_Get();
  Ref frame(as_object(PyThreadState_GetFrame(thread)));
  // The fields that are used lie between these.
  if (thread->interp != PyThreadState_GetInterpreter(thread) ||
      thread->py_recursion_limit != Py_GetRecursionLimit() ||
      thread->id != PyThreadState_GetID(thread)) {
    return false;
  }
  if (PyObject* dict = PyThreadState_GetDict(); dict != thread->dict) return false;
  if (!frame) return true;
  Frame* running = as<PyFrameObject>(frame.get())->f_frame;
  return running == thread->current_frame && running->frame_obj == as<PyFrameObject>(frame.get()) &&
         thread->datastack_top > thread->datastack_chunk->data &&
         thread->datastack_top <= thread->datastack_limit;
}

}  // namespace

PyObject* absent() { return &markers[0].base; }
PyObject* no_box() { return &markers[1].base; }
bool is_immortal(PyObject* object) { return _Py_IsImmortal(object); }

std::string_view text_of(PyObject* string) {
  Py_ssize_t size = 0;
  const char* text = PyUnicode_AsUTF8AndSize(string, &size);
  if (text) return {text, static_cast<size_t>(size)};
  PyErr_Clear();
  return {};
}

const char* verify_layout() {
  constexpr const char* kUnknownObjects = "this Python's objects have an unknown layout";
  if (Py_Version >> 16 != PY_VERSION_HEX >> 16) return "it was built for another Python series";
  if (!has_known_sizes()) return kUnknownObjects;
  if (!check_thread()) return "this Python's threads have an unknown layout";
  if (!find_cached_objects()) return "this Python's numbers and strings have an unknown layout";
  if (!find_eval_hook() || !release::find_own_jit()) {
    PyErr_Clear();
    return "this Python's interpreter state has an unknown layout";
  }
  Ref space(PyDict_New());
  if (space) found.empty_keys = as<PyDictObject>(space.get())->ma_keys;
  Ref done(space ? PyRun_String(kSpecimens, Py_file_input, space.get(), space.get()) : nullptr);
  bool fits = done && check_specimens(PyDict_GetItemString(space.get(), "specimens")) &&
              study_spreading(PyDict_GetItemString(space.get(), "spread"));
  if (space) PyDict_Clear(space.get());
  PyErr_Clear();
  if (!fits) return kUnknownObjects;
#ifdef Py_REF_DEBUG
  found.total_references = &PyInterpreterState_Get()->object_state.reftotal;
#endif
  PyObject* hash = PyDict_GetItemString(PyEval_GetBuiltins(), "hash");
  bool is_stock = hash && PyCFunction_CheckExact(hash) &&
                  as<PyCFunctionObject>(hash)->m_ml->ml_name == std::string_view("hash");
  found.builtin_hash = is_stock ? Py_NewRef(hash) : no_box();
  found.placeholder = release::placeholder_type();
  find_heap();
  find_function_watchers();
  return nullptr;
}

std::string_view extension_name(PyObject* module) {
  const PyModuleDef* definition = PyModule_GetDef(module);
  std::string_view name = definition ? definition->m_name : "";
  return name == "math.integer" ? "math" : name;
}

bool is_library_type(PyTypeObject* type, std::string_view name, std::string_view module_name) {
  if (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) || *type->tp_name != name[0] ||
      type->tp_name != name) {
    return false;
  }
  PyObject* module = reinterpret_cast<PyHeapTypeObject*>(type)->ht_module;
  return module && PyModule_Check(module) && extension_name(module) == module_name;
}

bool is_array_type(PyTypeObject* type) {
  return type->tp_weaklistoffset == offsetof(ArrayObject, weakrefs) &&
         is_library_type(type, "array.array", "array");
}

bool is_deque_type(PyTypeObject* type) {
  return type->tp_weaklistoffset == offsetof(DequeObject, weakrefs) &&
         is_library_type(type, "collections.deque", "_collections");
}

bool is_default_dict_type(PyTypeObject* type) {
  return type->tp_basicsize == sizeof(DefaultDict) &&
         is_library_type(type, "collections.defaultdict", "_collections");
}

bool iterates_numbers(PyTypeObject* type) {
  return is_library_type(type, "array.arrayiterator", "array") ||
         (!PyType_HasFeature(type, Py_TPFLAGS_HEAPTYPE) &&
          type->tp_name == std::string_view("memory_iterator"));
}

const Py_buffer* flat_buffer(PyObject* object) {
  auto* view = as<PyMemoryViewObject>(object);
  bool is_open =
      !(view->flags & layout.view.unusable) && !(view->mbuf->flags & layout.view.manager_released);
  return is_open && view->view.ndim == 1 ? &view->view : nullptr;
}

char array_type_code(PyObject* array) { return *as<ArrayObject>(array)->descriptor; }

}  // namespace ktjit::cpython
