// Notes what happens to versions, for `ktjit.explain`, reports and `ktjit bisect`.
#pragma once

#include "cpython/python.h"

namespace ktjit::runtime {

class Version;
struct Code;

namespace journal {

// Lives for as long as the code is being compiled.
class Compiling {
 public:
  explicit Compiling(const Code& code);
  ~Compiling();
  Compiling(const Compiling&) = delete;
  Compiling& operator=(const Compiling&) = delete;

 private:
  PyCodeObject* outer_;
};

void compiled(const Version& version);
void discarded(const Version& version);

// A tuple for each change that has discarded versions of a function: the function's place, the
// edge's label, the file and line of the change, and the number of versions.
PyObject* describe_discards();

// From now on, appends "module:qualified.name" to this file for all code that is compiled or
// inlined. Each name is there before its code runs, so the trail survives a crash.
void leave_trail(const char* path);

}  // namespace journal
}  // namespace ktjit::runtime
