// The passes over a finished graph, in the order in which they run.
#pragma once

#include "jit/ir/graph.h"
#include "jit/ir/kernel.h"

namespace ktjit::passes {

// Removes phis that merge one value, and the Narrows that carried ranges while building.
void simplify_phis(ir::Graph& graph);

// Reuses values, loads and guards that a dominating instruction has already provided, and forwards
// stored values to loads.
void reuse_values(ir::Graph& graph);

struct StreamRules {
  ir::Vectors vectors = ir::Vectors::None;
  int64_t no_box = 0;  // the object that a lazy number has in place of a box
};
// Puts a Stream in front of each loop that has a Landmark and can run on vectors.
void form_streams(ir::Graph& graph, const StreamRules& rules);

// It runs after that, which counts on every access having its own check.
void remove_bounds_checks(ir::Graph& graph);

void remove_dead_code(ir::Graph& graph);

// Makes branches and guards compare for themselves. It runs after the counting of references, which
// would take a later use of an object for a reason to keep it.
void fuse_conditions(ir::Graph& graph);

struct CountingRules {
  // Whether a local that is overwritten through `f_locals` stays alive as long as its frame.
  bool overwritten_locals_survive = false;
};

// Decides which references compiled code holds, and adds the counting that this needs.
void count_references(ir::Graph& graph, CountingRules rules);

}  // namespace ktjit::passes
