#include "runtime/insight/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include <map>

#include "ktree/culprit.h"
#include "runtime/engine.h"
#include "runtime/insight/list.h"
#include "runtime/insight/sampler.h"

namespace ktjit::runtime::journal {
namespace {

using cpython::text_of;

struct Discard {
  std::string file, name;
  int first_line;
  std::string label, changed_in;
  int changed_at;

  auto operator<=>(const Discard&) const = default;
};

// A program that keeps making code must not fill the memory with notes.
constexpr size_t kMostDiscards = 1000;

// Never destroyed, as the engine is not.
auto& discards = *new std::map<Discard, long>;
auto& trail = *new std::string;

// The file is not kept open, since the program would see the descriptor.
void add_to_trail(const jit::Unit& unit) {
  if (trail.empty()) return;
  int file = open(trail.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return;
  ktree::Namespace* globals = engine->tree().module_node(unit.globals);
  dprintf(file, "%s:%s\n", globals ? globals->name.c_str() : "",
          std::string(text_of(unit.code->co_qualname)).c_str());
  close(file);
}

// Versions also go when code dies or another version does, which no line of the program causes.
bool is_about_a_name(const ktree::Edge& edge) {
  return !edge.label().starts_with("a version of ") && !edge.label().ends_with(" runs as written");
}

}  // namespace

Compiling::Compiling(const Code& code) : outer_(std::exchange(sampler::compiling, code.code)) {
  add_to_trail(code);
}

Compiling::~Compiling() { sampler::compiling = outer_; }

void compiled(const Version& version) {
  sampler::add(version);
  for (const auto& unit : version.compiled.assumptions.units) add_to_trail(*unit);
}

void discarded(const Version& version) {
  const ktree::Edge* culprit = ktree::Culprit::edge();
  if (!culprit || !is_about_a_name(*culprit) || Py_IsFinalizing()) return;
  auto [changer, offset] = cpython::whereabouts();
  if (!changer) return;
  // Reading a name that cannot be encoded clears the error, and a watcher may run with one set.
  PyObject* error = PyErr_GetRaisedException();
  const PyCodeObject* code = version.code.code;
  Discard discard{std::string(text_of(code->co_filename)),
                  std::string(text_of(code->co_qualname)),
                  code->co_firstlineno,
                  culprit->label(),
                  std::string(text_of(changer->co_filename)),
                  PyCode_Addr2Line(changer, 2 * offset)};
  PyErr_SetRaisedException(error);
  if (discards.size() < kMostDiscards || discards.contains(discard)) discards[discard]++;
}

PyObject* describe_discards() {
  List rows;
  for (const auto& [one, count] : discards) {
    rows.add(Py_BuildValue("((ssi)ssil)", one.file.c_str(), one.name.c_str(), one.first_line,
                           one.label.c_str(), one.changed_in.c_str(), one.changed_at, count));
  }
  return rows.release();
}

void leave_trail(const char* path) { trail = path; }

}  // namespace ktjit::runtime::journal
