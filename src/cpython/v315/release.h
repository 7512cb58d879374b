// What sets CPython 3.15 apart.
#pragma once

#include <internal/pycore_lazyimportobject.h>

#include <iterator>

#include "cpython/since314/objects.h"

namespace ktjit::cpython::release {

constexpr int kCursorSlots = 1;
constexpr bool kSendReportsEnd = false;
constexpr int kIndexingOffset = offsetof(PyTypeObject, _tp_iteritem);
constexpr bool kOperatorsReleaseForward = false;
constexpr bool kShieldsEntering = true;
constexpr bool kBorrowsConstants = true;
constexpr int kMemberAfterItems = _Py_AFTER_ITEMS;
constexpr int kProfiledFrameOffset = offsetof(PyThreadState, last_profiled_frame);
constexpr int kProfiledCountOffset = offsetof(PyThreadState, last_profiled_frame_seq);
constexpr int kPlaceholderWatchers = 1 << MODULE_WATCHER_ID;

inline PyTypeObject* placeholder_type() { return &PyLazyImport_Type; }

inline void note_leaving(PyThreadState* thread, Frame* frame) {
  _PyThreadState_UpdateLastProfiledFrame(thread, frame, frame->previous);
}

inline bool is_spread_call(int opcode) {
  return opcode == CALL_FUNCTION_EX || opcode == CALL_EX_PY || opcode == CALL_EX_NON_PY_GENERAL;
}

constexpr int kGenerationsOffset = offsetof(_gc_runtime_state, generations);
constexpr int kYoungPointerOffset = offsetof(_gc_runtime_state, generation0);

// Each generation keeps a ring of records, and the newest has the totals.
inline const gc_generation_stats& statistics(const _gc_runtime_state& collector, int generation) {
  auto newest = [](const auto& ring) { return &ring.items[ring.index % std::size(ring.items)]; };
  const gc_stats& all = *collector.generation_stats;
  return *(generation ? newest(all.old[generation - 1]) : newest(all.young));
}

inline bool set_function_attribute(PyFunctionObject* function, int flag, PyObject* value) {
  store_function_attribute(function, flag, value);
  return true;
}

bool merge_keywords(PyObject* callable, PyObject* keywords, PyObject* update);
// For the AttributeError of `{**update}`.
void blame_mapping(PyObject* update);

}  // namespace ktjit::cpython::release
