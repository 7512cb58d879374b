// What the releases before 3.15 share.
#pragma once

namespace ktjit::cpython::release {

constexpr int kCursorSlots = 0;
constexpr bool kSendReportsEnd = true;  // as an exception, to tools
constexpr int kIndexingOffset = 0;
constexpr bool kOperatorsReleaseForward = true;
constexpr bool kShieldsEntering = false;
constexpr bool kBorrowsConstants = false;
constexpr int kMemberAfterItems = 0;
constexpr int kProfiledFrameOffset = 0;
constexpr int kProfiledCountOffset = 0;
constexpr int kPlaceholderWatchers = 0;

inline PyTypeObject* placeholder_type() { return nullptr; }
inline void note_leaving(PyThreadState* /*thread*/, Frame* /*frame*/) {}
inline bool is_spread_call(int opcode) { return opcode == CALL_FUNCTION_EX; }

inline const gc_generation_stats& statistics(const _gc_runtime_state& collector, int generation) {
  return collector.generation_stats[generation];
}

inline bool merge_keywords(PyObject* callable, PyObject* keywords, PyObject* update) {
  constexpr int kRejectDuplicates = 2;
  if (_PyDict_MergeEx(keywords, update, kRejectDuplicates) == 0) return true;
  _PyEval_FormatKwargsError(PyThreadState_Get(), callable, update);
  return false;
}

// For the AttributeError of `{**update}`.
inline void blame_mapping(PyObject* update) {
  PyErr_Format(PyExc_TypeError, "'%.200s' object is not a mapping", Py_TYPE(update)->tp_name);
}

}  // namespace ktjit::cpython::release
