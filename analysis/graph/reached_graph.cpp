#include "graph/reached_graph.h"

#include <algorithm>
#include <utility>

#include "base/huge_pages.h"

namespace memlog {

ReachedGraph reach_from(const Edges& edges, std::span<const std::vector<Node>> ranks) {
  ReachedGraph reached;
  std::vector<Node>& originals = reached.originals = room_in_huge_pages<Node>(edges.node_count());
  for (const std::vector<Node>& rank : ranks) {
    std::vector<Node>& roots = reached.ranks.emplace_back();
    for (const Node root : rank) {
      roots.push_back(static_cast<Node>(originals.size()));
      originals.push_back(root);
    }
  }

  // A root comes first, so 0 is no block's number.
  std::vector<Node> numbers = zeros_in_huge_pages<Node>(edges.node_count());
  std::vector<uint32_t> starts = room_in_huge_pages<uint32_t>(edges.node_count() + 1);
  std::vector<Node> targets = room_in_huge_pages<Node>(edges.size());
  for (size_t numbered = 0; starts.size() < originals.size();) {
    for (size_t node = starts.size(); node < originals.size(); ++node) {
      edges.prefetch(originals, node);
      starts.push_back(static_cast<uint32_t>(targets.size()));
      for (const Node target : edges.from(originals[node])) targets.push_back(target);
    }
    for (; numbered < targets.size(); ++numbered) {
      __builtin_prefetch(&numbers[targets[std::min(numbered + 24, targets.size() - 1)]], 1);
      Node& number = numbers[targets[numbered]];
      if (number == 0) {
        number = static_cast<Node>(originals.size());
        originals.push_back(targets[numbered]);
      }
      targets[numbered] = number;
    }
  }
  starts.push_back(static_cast<uint32_t>(targets.size()));
  reached.edges = Edges(std::move(starts), std::move(targets));
  return reached;
}

}  // namespace memlog
