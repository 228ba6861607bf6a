// Who keeps whom alive: a node's dominator is the nearest one that every path from the roots to it passes.
//
// This is the Semi-NCA algorithm. Boost.Graph's Lengauer-Tarjan recurses along a list, and keeps a deque for
// each node.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "graph/edges.h"

namespace memlog {

/// The nodes that the roots reach, each after its dominator. Place 0 is no node, but stands above all roots.
struct DominatorTree {
  std::vector<Node> nodes;
  std::vector<uint32_t> dominators;  ///< By place: the dominator's place.
};

/// The roots come in ranks. What an earlier rank reaches, a later one has no share in. No edge may lead to a
/// root. It is several times quicker on a ReachedGraph.
DominatorTree find_dominators(const Edges& edges, std::span<const std::vector<Node>> ranks);

}  // namespace memlog
