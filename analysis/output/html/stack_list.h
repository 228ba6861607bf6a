// Each row's heaviest stacks, frame by frame, with the callers that they have in common stored once.
#pragma once

#include <vector>

#include "output/html/weighted_stack.h"

namespace memlog::html {

struct StackList {
  struct Node {
    uint32_t caller = 0;
    uint32_t frame = 0;
  };
  struct Entry {
    uint32_t node = 0;  ///< Its innermost frame.
    Weights weights{};
    bool folded = false;
    const StackUsage* charted = nullptr;
  };
  struct OfRow {
    size_t ranks = 0;  ///< `entries` holds at least this many of the row's heaviest stacks by each weight.
    std::vector<Entry> entries;
  };

  std::vector<Node> nodes{Node{}};  ///< Node 0 is the empty stack.
  std::vector<OfRow> rows;
};

/// Takes the stacks that have timelines. Then it takes every row's heaviest stack before any row's second,
/// and stops once it has `max_nodes`.
StackList build_stack_list(std::span<const WeightedStack> stacks, size_t row_count, size_t max_nodes);

}  // namespace memlog::html
