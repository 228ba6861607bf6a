#include "views/spans/tree.h"

#include <algorithm>

namespace memlog {

SpanNode SpanTree::add_root(SpanName name) {
  return nodes_.add({.name = name, .parent = static_cast<SpanNode>(nodes_.size())});
}

SpanNode SpanTree::enter(SpanNode outer, SpanName name) {
  if (nodes_[outer].depth > max_depth) outer = nodes_[outer].parent;
  const auto [step, is_new] = steps_.try_emplace(uint64_t{index_of(outer)} << 32 | index_of(name));
  if (is_new) step->second = find_or_add(outer, name);
  return step->second;
}

SpanNode SpanTree::find_or_add(SpanNode outer, SpanName name) {
  const std::string& text = names_.text(name);
  size_t repeated_bytes = 0;
  for (SpanNode node = outer; nodes_[node].depth > 0; node = nodes_[node].parent) {
    if (nodes_[node].name == name) return node;
    const std::string& above = names_.text(nodes_[node].name);
    if (text.size() > above.size() + 1 && text[above.size()] == '/' && text.starts_with(above)) {
      repeated_bytes = std::max(repeated_bytes, above.size() + 1);
    }
  }
  return nodes_.add({name, outer, nodes_[outer].depth + 1, static_cast<uint32_t>(repeated_bytes)});
}

std::string_view SpanTree::label(SpanNode node) const {
  return std::string_view(names_.text(nodes_[node].name)).substr(nodes_[node].repeated_bytes);
}

std::string SpanTree::path(SpanNode node) const {
  if (nodes_[node].depth > max_depth) return std::string(".../").append(label(node));
  std::vector<SpanNode> outward{node};
  while (nodes_[outward.back()].depth > 1) outward.push_back(nodes_[outward.back()].parent);
  std::string path(label(outward.back()));
  for (auto step = outward.rbegin() + 1; step != outward.rend(); ++step) (path += '/') += label(*step);
  return path;
}

}  // namespace memlog
