#include "cpython/internal.h"
//
#include <dlfcn.h>
#include <link.h>
#include <sys/uio.h>
#include <unistd.h>

#include <bit>

#include "cpython/interpreter/frame.h"
#include "cpython/interpreter/whereabouts.h"

namespace ktjit::cpython {
namespace {

// The kernel answers a bad address with an error, where a load would end the process.
template <class T>
bool copy_from(const T* address, T& copy) {
  iovec to{&copy, sizeof copy};
  iovec from{const_cast<T*>(address), sizeof copy};
  return process_vm_readv(getpid(), &to, 1, &from, 1, 0) == sizeof copy;
}

}  // namespace

Whereabouts whereabouts() {
  Frame* frame = _PyThreadState_GetFrame(PyThreadState_Get());
  return frame ? Whereabouts{code_of(frame), position(frame)} : Whereabouts{};
}

Whereabouts interrupted_whereabouts() {
  // This also finds the state of a thread that has released the GIL.
  PyThreadState* thread = PyGILState_GetThisThreadState();
  PyThreadState state;
  Frame frame;
  if (!copy_from(thread, state) || state.interp != PyInterpreterState_Main() ||
      !copy_from(state.current_frame, frame)) {
    return {};
  }
  // The low bit is a tag in the releases that have one.
  auto* code = reinterpret_cast<PyCodeObject*>(std::bit_cast<uintptr_t>(frame.f_executable) & ~1UL);
  PyCodeObject head;
  if (!copy_from(code, head) || head.ob_base.ob_base.ob_type != &PyCode_Type) return {};
  Py_ssize_t units = head.ob_base.ob_size;
  // The shim under an `__init__` has a static code object, which the API cannot describe.
  if (head._co_firsttraceable >= units) return {};
  ptrdiff_t offset = frame.instr_ptr - _PyCode_CODE(code);
  return offset >= 0 && offset < units ? Whereabouts{code, static_cast<int>(offset)}
                                       : Whereabouts{};
}

bool is_at_call(Whereabouts where) {
  // This copy has the opcodes as they were before specializing and monitoring changed them.
  Ref plain(where.code ? PyCode_GetCode(where.code) : nullptr);
  if (!plain) return false;
  auto opcode = static_cast<uint8_t>(PyBytes_AS_STRING(plain.get())[2L * where.offset]);
  return opcode == CALL || opcode == CALL_KW || opcode == CALL_FUNCTION_EX;
}

std::span<const uint8_t> interpreter_loop() {
  auto* start = reinterpret_cast<const uint8_t*>(_PyEval_EvalFrameDefault);
  Dl_info object;
  void* symbol = nullptr;
  dladdr1(start, &object, &symbol, RTLD_DL_SYMENT);
  return {start, symbol ? static_cast<Elf64_Sym*>(symbol)->st_size : 0};
}

}  // namespace ktjit::cpython
