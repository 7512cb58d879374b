// The IR and the machine code of versions, for `ktjit.explain`.
#pragma once

#include "cpython/python.h"

namespace ktjit::runtime {

// A dict of `ir`, `address` and `bytes` for each version, in the order of `describe_versions`.
PyObject* describe_listings(PyCodeObject* code);

}  // namespace ktjit::runtime
