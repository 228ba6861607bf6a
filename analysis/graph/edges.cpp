#include "graph/edges.h"

#include <algorithm>
#include <numeric>

#include "base/huge_pages.h"
#include "memlog/analysis/error.h"

namespace memlog {

Edges::Builder::Builder(size_t edge_count)
    : runs_(room_in_huge_pages<Run>(edge_count)), targets_(room_in_huge_pages<Node>(edge_count)) {}

void Edges::Builder::refuse_more() { throw Error("a snapshot has more than the limit of 2^32 pointers"); }

Edges Edges::Builder::finish(size_t node_count) && {
  const std::vector<Run> runs = std::move(runs_);
  const std::vector<Node> targets = std::move(targets_);
  Edges edges;
  edges.starts_ = zeros_in_huge_pages<uint32_t>(node_count + 1);
  for (const Run& run : runs) edges.starts_[run.from] += run.length;
  std::partial_sum(edges.starts_.begin(), edges.starts_.end(), edges.starts_.begin());
  // Each start is now its node's end, and moves back as the node's edges are placed.
  edges.targets_ = zeros_in_huge_pages<Node>(targets.size());
  const Node* end = targets.data() + targets.size();
  for (auto run = runs.rbegin(); run != runs.rend(); end -= run->length, ++run) {
    std::copy(end - run->length, end, edges.targets_.data() + (edges.starts_[run->from] -= run->length));
  }
  return edges;
}

}  // namespace memlog
