#include "ktree/edge.h"

#include "ktree/culprit.h"

namespace ktjit::ktree {

void Dependent::depend_on(Edge& edge) {
  edges_.push_back(&edge);
  if (!edge.dependents_.insert(this).second) edges_.pop_back();
}

void Dependent::leave_edges() {
  for (Edge* edge : edges_) edge->dependents_.erase(this);
  edges_.clear();
}

void Edge::change(int patience) {
  Culprit culprit(*this);
  if (state_ == State::Unknown) {
    state_ = State::AssignedOnce;
  } else if (state_ == State::AssignedOnce && ++changes_ > patience) {
    state_ = State::Diverges;
  }
  discard_dependents();
}

void Edge::discard_dependents() {
  while (!dependents_.empty()) {
    Dependent* dependent = *dependents_.begin();
    dependent->leave_edges();
    dependent->invalidate();
  }
}

}  // namespace ktjit::ktree
