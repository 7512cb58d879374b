// What the compiler asks of the runtime.
#pragma once

#include <vector>

#include "jit/ir/ops.h"
#include "jit/unit.h"
#include "ktree/tree.h"

namespace ktjit::jit {

// What a version takes for granted about one argument.
struct Parameter {
  ir::Rep rep = ir::Rep::Object;
  ktree::NodeId type = 0;

  bool operator==(const Parameter&) const = default;
};
using Signature = std::vector<Parameter>;

// A version that never escapes, so that its callers need no frames.
struct QuietVersion {
  const void* code;
  ir::Rep result;
  ktree::Edge* valid;
};

class Environment {
 public:
  virtual ktree::Tree& tree() = 0;
  // These give null for code that has died, or that may be neither compiled nor inlined.
  virtual Unit* unit(UnitId id) = 0;
  virtual Unit* unit(PyObject* function) = 0;
  virtual Unit* unit(PyCodeObject* code, PyObject* globals) = 0;
  // Finds or compiles one.
  virtual std::optional<QuietVersion> quiet_version(Unit& unit, const Signature& signature) = 0;

  Environment(const Environment&) = delete;
  Environment& operator=(const Environment&) = delete;

 protected:
  Environment() = default;
  ~Environment() = default;
};

}  // namespace ktjit::jit
