// An edge of the knowledge tree: one fact that compiled code may take for granted.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_set>

#include "support/arena.h"

namespace ktjit::ktree {

class Edge;

// What relies on edges. It must leave them all when it is invalidated or destroyed.
class Dependent {
 public:
  // Called before the fact changes, so it may not run Python code.
  virtual void invalidate() = 0;
  virtual std::string describe() const = 0;

  Dependent(const Dependent&) = delete;
  Dependent& operator=(const Dependent&) = delete;

  void depend_on(Edge& edge);
  void leave_edges();
  const Vector<Edge*>& edges() const { return edges_; }

 protected:
  Dependent() = default;
  ~Dependent() { leave_edges(); }

 private:
  Vector<Edge*> edges_{lasting_memory()};
};

class Edge {
 public:
  enum class State : uint8_t { Unknown, AssignedOnce, Diverges };

  explicit Edge(std::string label, State state = State::AssignedOnce)
      : label_(std::move(label)), state_(state) {}
  ~Edge() { discard_dependents(); }
  Edge(const Edge&) = delete;
  Edge& operator=(const Edge&) = delete;

  const std::string& label() const { return label_; }
  State state() const { return state_; }
  // Whether code may be compiled on the fact as it is now. An unknown edge says "this is absent".
  bool holds() const { return state_ != State::Diverges; }
  const std::pmr::unordered_set<Dependent*>& dependents() const { return dependents_; }

  // The fact is about to change. After more than `patience` changes the edge diverges for good.
  void change(int patience);
  void discard_dependents();

 private:
  friend class Dependent;

  std::string label_;
  State state_;
  uint8_t changes_ = 0;
  std::pmr::unordered_set<Dependent*> dependents_{lasting_memory()};
};

}  // namespace ktjit::ktree
