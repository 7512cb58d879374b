#include "cpython/since314/decoding.h"

namespace ktjit::cpython::release {

bool set_function_attribute(PyFunctionObject* function, int flag, PyObject* value) {
  store_function_attribute(function, flag, value);
  // Later micro releases name the function that computes annotations after its owner here.
  if (flag != MAKE_FUNCTION_ANNOTATE || !PyFunction_Check(value) || Py_Version < 0x030E0100) {
    return true;
  }
  PyObject* name = PyUnicode_FromFormat("%U.__annotate__", function->func_qualname);
  if (name) Py_SETREF(as<PyFunctionObject>(value)->func_qualname, name);
  return name;
}

bool decode(Decoding& d) {
  if (d.opcode != GET_YIELD_FROM_ITER) return decode_since_314(d);
  d.delegating();
  return true;
}

}  // namespace ktjit::cpython::release
