// Which edge's change is discarding dependents, so that a report can name the cause.
#pragma once

#include <utility>

#include "ktree/edge.h"

namespace ktjit::ktree {

// Lives for as long as an edge changes. Where one change leads to others, the first is to blame.
class Culprit {
 public:
  explicit Culprit(const Edge& edge) : outer_(std::exchange(first_, first_ ? first_ : &edge)) {}
  ~Culprit() { first_ = outer_; }
  Culprit(const Culprit&) = delete;
  Culprit& operator=(const Culprit&) = delete;

  // Null while no edge changes.
  static const Edge* edge() { return first_; }

 private:
  static inline const Edge* first_ = nullptr;
  const Edge* outer_;
};

}  // namespace ktjit::ktree
