// The flame graph's data: stacks merged by function, and cut down to a size that a page can hold.
#pragma once

#include <vector>

#include "memlog/analysis/report.h"
#include "output/html/weighted_stack.h"

namespace memlog::html {

/// Each node's sum, for any one row or for all, is exact: what is cut is charged to its caller as `is_cut`.
struct CallTree {
  struct Node {
    uint32_t parent = 0;
    uint32_t frame = 0;   ///< Any one of the function's frames.
    bool folded = false;  ///< In some stack, repeats of this call are left out.
  };
  struct Share {
    uint32_t node = 0;
    uint32_t row = 0;
    bool is_cut = false;  ///< Belongs to callees that were cut, not to the node's own function.
    Weights weights{};
  };

  std::vector<Node> nodes{Node{}};  ///< Node 0 is the root, and parents come before their children.
  std::vector<Share> shares;        ///< In the order of their nodes.
};

/// Keeps the `max_nodes` that are widest, in the whole graph or in that of one row.
CallTree build_call_tree(std::span<const Frame> frames, std::span<const WeightedStack> stacks,
                         size_t max_nodes);

}  // namespace memlog::html
