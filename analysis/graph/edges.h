// A directed graph's edges, at 4 bytes a node and 4 an edge.
#pragma once

#include <cstdint>
#include <span>
#include <utility>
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
    Builder() = default;
    /// With room for about this many, which spares it growing.
    explicit Builder(size_t edge_count);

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

  Edges() = default;
  /// A node's edges lie from its start to the next, so there is one more start than there are nodes.
  Edges(std::vector<uint32_t> starts, std::vector<Node> targets)
      : starts_(std::move(starts)), targets_(std::move(targets)) {}

  [[nodiscard]] size_t node_count() const { return starts_.size() - 1; }
  [[nodiscard]] size_t size() const { return targets_.size(); }
  [[nodiscard]] std::span<const Node> from(Node node) const {
    return {targets_.data() + starts_[node], targets_.data() + starts_[node + 1]};
  }

  [[gnu::always_inline]] void prefetch(Node node) const { __builtin_prefetch(&starts_[node]); }
  /// For a caller that goes through `nodes` and is at `next`: has the later ones' edges fetched meanwhile.
  [[gnu::always_inline]] void prefetch(std::span<const Node> nodes, size_t next) const {
    constexpr size_t lead = 8;
    if (next + 2 * lead >= nodes.size()) return;
    __builtin_prefetch(&starts_[nodes[next + 2 * lead]]);
    __builtin_prefetch(targets_.data() + starts_[nodes[next + lead]]);
  }

 private:
  std::vector<uint32_t> starts_{0};
  std::vector<Node> targets_;
};

/// Calls `enter(node)` for each edge that leaves `start`, and goes on from the nodes for which it says true.
/// Breadth first, so that the cache misses of many nodes overlap.
template <class Enter>
void flood(const Edges& edges, Node start, std::vector<Node>& pending, Enter enter) {
  pending.assign(1, start);
  for (size_t done = 0; done < pending.size(); ++done) {
    edges.prefetch(pending, done);
    for (const Node next : edges.from(pending[done])) {
      if (enter(next)) pending.push_back(next);
    }
  }
}

}  // namespace memlog
