#include "runtime/insight/listing.h"

#include "runtime/engine.h"
#include "runtime/insight/list.h"

namespace ktjit::runtime {

PyObject* describe_listings(PyCodeObject* object) {
  Code* code = Engine::find(object);
  if (!code) return PyList_New(0);
  // Building a graph can add and discard versions, so nothing of theirs is read after the first.
  struct Copy {
    frontend::Request request;
    const void* address;
    std::string bytes;
  };
  std::vector<Copy> copies;
  for (const auto& version : code->versions) {
    const x64::MachineCode& machine = version->compiled.code;
    copies.push_back({{*code, version->kind, version->index, version->signature},
                      machine.start,
                      {machine.start, machine.start + machine.size}});
  }
  List listings;
  for (const Copy& copy : copies) {
    // Versions do not keep their graphs, so this one is built again.
    std::string ir = jit::Compilation(*engine, copy.request, engine->settings.switches).list_ir();
    listings.add(Py_BuildValue("{ss sN sy#}", "ir", ir.c_str(), "address",
                               PyLong_FromVoidPtr(const_cast<void*>(copy.address)), "bytes",
                               copy.bytes.data(), std::ssize(copy.bytes)));
  }
  return listings.release();
}

}  // namespace ktjit::runtime
