// A directed graph's edges, at 4 bytes a node and 4 an edge.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace memlog {

/// Nodes are numbered from 0. They index many plain vectors in tight loops, and so are no type of their own.
using Node = uint32_t;
inline constexpr Node no_node = UINT32_MAX;

class Edges {
 public:
  /// Takes edges in any order, and least room if each node's come together.
  class Builder {
   public:
    /// An edge from a node to itself is dropped, and so is a repeat of the last edge. Throws Error.
    void add(Node from, Node to) {
      if (from == to) return;
      if (runs_.empty() || runs_.back().from != from) {
        runs_.push_back({from, 0});
      } else if (targets_.back() == to) {
        return;
      }
      if (targets_.size() == UINT32_MAX) refuse_more();
      targets_.push_back(to);
      ++runs_.back().length;
    }

    Edges finish(size_t node_count) &&;

   private:
    struct Run {
      Node from;
      uint32_t length;
    };

    [[noreturn]] static void refuse_more();

    std::vector<Run> runs_;
    std::vector<Node> targets_;
  };

  [[nodiscard]] size_t node_count() const { return starts_.size() - 1; }
  [[nodiscard]] size_t size() const { return targets_.size(); }
  [[nodiscard]] std::span<const Node> from(Node node) const {
    return {targets_.data() + starts_[node], targets_.data() + starts_[node + 1]};
  }

 private:
  std::vector<uint32_t> starts_{0};
  std::vector<Node> targets_;
};

/// Calls `enter(node)` for each edge that leaves `start`, and goes on from the nodes for which it says true.
template <class Enter>
void flood(const Edges& edges, Node start, std::vector<Node>& pending, Enter enter) {
  for (pending.assign(1, start); !pending.empty();) {
    const Node node = pending.back();
    pending.pop_back();
    for (const Node next : edges.from(node)) {
      if (enter(next)) pending.push_back(next);
    }
  }
}

}  // namespace memlog
