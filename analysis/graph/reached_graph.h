// The part of a graph that its roots reach, numbered afresh in breadth-first order.
//
// Blocks are numbered by address, so each step along a pointer misses the cache, and a depth-first search
// waits for every miss in turn. Breadth first they overlap. In the new order a search of either kind reads
// each level of a structure from left to right.
#pragma once

#include <span>
#include <vector>

#include "graph/edges.h"

namespace memlog {

struct ReachedGraph {
  std::vector<Node> originals;  ///< By new node.
  Edges edges;
  std::vector<std::vector<Node>> ranks;  ///< The roots, by their new numbers.
};

/// No edge may lead to a root.
ReachedGraph reach_from(const Edges& edges, std::span<const std::vector<Node>> ranks);

}  // namespace memlog
