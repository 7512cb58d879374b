#include "runtime/version.h"

#include "runtime/engine.h"

namespace ktjit::runtime {
namespace {

std::string name_of(const Code& code, const frontend::Request& request) {
  std::string name(cpython::text_of(code.code->co_qualname));
  if (request.kind != Version::Kind::InFrame) return name;
  int offset = code.bytecode.instructions[request.index].offset;
  return name + " from line " + std::to_string(PyCode_Addr2Line(code.code, 2 * offset));
}

}  // namespace

Version::Version(Engine& engine, Code& code, const frontend::Request& request, jit::Cell* cell)
    : engine(engine),
      code(code),
      kind(request.kind),
      index(request.index),
      signature(request.signature),
      name(name_of(code, request)),
      cell(cell),
      valid("a version of " + name) {
  cell->owner = this;
}

void Version::invalidate() { engine.retire(*this); }

Gate& Code::gate(int index) {
  if (index == 0) return top;
  auto found = std::ranges::lower_bound(gates, index, {}, &Gate::index);
  return found != gates.end() && found->index == index ? *found : *gates.insert(found, {index});
}

}  // namespace ktjit::runtime
