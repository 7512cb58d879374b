#include "runtime/insight/timesheet.h"

#include "runtime/engine.h"
#include "runtime/insight/inspection.h"
#include "runtime/insight/sampler.h"
#include "runtime/insight/ticker.h"

namespace ktjit::runtime::timesheet {
namespace {

using cpython::Ref;

const char* activity_of(const sampler::Sample& sample) {
  using enum sampler::Activity;
  switch (sample.activity) {
    case Compiled: return "compiled";
    case Compiling: return "compiling";
    case C: return "c";
    case Runtime: return cpython::is_at_call(sample.where) ? "c" : "interpreter";
    default: return "interpreter";
  }
}

// A failure here is a lack of memory, and costs the report a row.
class Sheet {
 public:
  void book_samples() {
    for (sampler::Sample sample : sampler::take()) {
      auto& [code, offset] = sample.where;
      if (dead_.contains(code)) code = nullptr;
      if (code) sampled_.insert(code);
      bool has_span = code && offset != sampler::kSomewhere;
      Ref key(Py_BuildValue("(NNs)", code ? describe_place(code) : Py_None,
                            has_span ? describe_span(code, offset) : Py_None, activity_of(sample)));
      if (key) add(key.get(), std::chrono::duration<double>(sample.ticks * ticker::kTick).count());
    }
  }

  void on_birth(PyCodeObject* code) { dead_.erase(code); }

  void on_death(PyCodeObject* code) {
    book_samples();
    if (sampled_.erase(code)) write_down_with_callees(code);
    dead_.insert(code);
  }

  PyObject* read() {
    book_samples();
    std::unordered_set<PyCodeObject*> codes = sampled_;
    engine->for_each_version([&](const Version& version) { codes.insert(version.code.code); });
    for (PyCodeObject* code : codes) write_down_with_callees(code);
    PyErr_Clear();
    return Py_BuildValue("(NN)", PyDict_Copy(seconds_.get()), PyDict_Copy(codes_.get()));
  }

 private:
  void add(PyObject* key, double seconds) {
    PyObject* before = PyDict_GetItem(seconds_.get(), key);
    Ref sum(PyFloat_FromDouble(seconds + (before ? PyFloat_AS_DOUBLE(before) : 0)));
    if (sum) PyDict_SetItem(seconds_.get(), key, sum.get());
  }

  void write_down(PyCodeObject* code) {
    Ref place(describe_place(code));
    Ref description(describe_code(code));
    if (place && description) PyDict_SetItem(codes_.get(), place.get(), description.get());
  }

  void write_down_with_callees(PyCodeObject* code) {
    write_down(code);
    for_each_callee(code, [&](PyCodeObject* callee) { write_down(callee); });
  }

  Ref seconds_{PyDict_New()};
  Ref codes_{PyDict_New()};
  std::unordered_set<PyCodeObject*> sampled_;
  // A tick can find a frame half made, with the address of an earlier frame's code in it.
  std::unordered_set<PyCodeObject*> dead_;
};

Sheet* sheet = nullptr;
int watcher = -1;

int on_code_event(PyCodeEvent event, PyCodeObject* code) {
  if (!sheet || Py_IsFinalizing()) return 0;
  PyObject* error = PyErr_GetRaisedException();
  event == PY_CODE_EVENT_CREATE ? sheet->on_birth(code) : sheet->on_death(code);
  PyErr_SetRaisedException(error);
  return 0;
}

}  // namespace

void watch_code() {
  watcher = PyCode_AddWatcher(on_code_event);
  PyErr_Clear();
}

bool open() {
  if (watcher < 0) return false;
  delete std::exchange(sheet, new Sheet);
  sampler::start();
  return true;
}

void close() {
  sampler::stop();
  delete std::exchange(sheet, nullptr);
}

PyObject* read() { return sheet ? sheet->read() : Py_NewRef(Py_None); }

}  // namespace ktjit::runtime::timesheet
