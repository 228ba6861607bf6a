#include "aggregate/spans/tree.h"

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
  for (SpanNode node = outer; nodes_[node].depth > 0; node = nodes_[node].parent) {
    if (nodes_[node].name == name) return node;
  }
  return nodes_.add({.name = name, .parent = outer, .depth = nodes_[outer].depth + 1});
}

std::string SpanTree::path(SpanNode node, const SpanNames& names) const {
  if (nodes_[node].depth > max_depth) return ".../" + names.text(nodes_[node].name);
  std::vector<SpanName> inward{nodes_[node].name};
  for (; nodes_[node].depth > 1; node = nodes_[node].parent)
    inward.push_back(nodes_[nodes_[node].parent].name);
  std::string path = names.text(inward.back());
  for (auto name = inward.rbegin() + 1; name != inward.rend(); ++name) (path += '/') += names.text(*name);
  return path;
}

}  // namespace memlog
