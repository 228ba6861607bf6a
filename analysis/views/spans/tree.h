// The call tree: one node for each path of span names, under one root for each process.
#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "views/spans/names.h"

namespace memlog {

/// A node's id is greater than its parent's.
enum class SpanNode : uint32_t {};

class SpanTree {
 public:
  /// Bounds the length of paths, whose sum would otherwise grow with the square of the depth.
  static constexpr uint32_t max_depth = 256;

  struct Node {
    SpanName name{};
    SpanNode parent{};   ///< Of a root, itself.
    uint32_t depth = 0;  ///< 0 for a root.
    /// A scope's name is its whole path. This much of it repeats the name of a node above.
    uint32_t repeated_bytes = 0;
  };

  explicit SpanTree(const SpanNames& names) : names_(names) {}

  SpanNode add_root(SpanName name);

  /// Where a span called `name` belongs if it begins inside `outer`. If the name is on the path already, that
  /// is the earlier node, so recursion of any shape leaves the tree as it is. Spans nested deeper than
  /// max_depth become siblings on the level below it.
  SpanNode enter(SpanNode outer, SpanName name);

  /// What the node adds to its parent's path: `lexer` below `parser`, and `parser/lexer` if that is no span.
  [[nodiscard]] std::string_view label(SpanNode node) const;
  /// `parser/lexer`: the labels below the root. A root's is its name; past max_depth it is `.../name`.
  [[nodiscard]] std::string path(SpanNode node) const;

  const Node& operator[](SpanNode node) const { return nodes_[node]; }
  [[nodiscard]] size_t size() const { return nodes_.size(); }

 private:
  SpanNode find_or_add(SpanNode outer, SpanName name);

  const SpanNames& names_;
  Table<SpanNode, Node> nodes_;
  std::unordered_map<uint64_t, SpanNode> steps_;  ///< What `enter` has answered.
};

}  // namespace memlog
