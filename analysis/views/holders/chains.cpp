#include "views/holders/chains.h"

#include <algorithm>

#include "views/parts/other_name.h"

namespace memlog {

Chains::Link Chains::start() {
  links_.emplace_back();
  return static_cast<Link>(links_.size() - 1);
}

Chains::Link Chains::below(Link link, const Label& label) {
  const auto [step, is_new] = steps_.try_emplace({link, label.row, label.type}, link);
  if (!is_new) return step->second;
  for (Link above = link; links_[above].parent != none; above = links_[above].parent) {
    if (links_[above].label.row == label.row && links_[above].label.type == label.type)
      return step->second = above;
  }
  if (links_[link].level == most_levels) return link;
  const auto child = static_cast<Link>(links_.size());
  links_.push_back({.label = label,
                    .parent = link,
                    .next_sibling = links_[link].first_child,
                    .level = links_[link].level + 1});
  return step->second = links_[link].first_child = child;
}

// These two recurse at most `most_levels` deep.

void Chains::absorb(Link to, const Chains& other, Link from) {
  add(to, other.links_[from].own);
  for (Link child = other.links_[from].first_child; child != none; child = other.links_[child].next_sibling)
    absorb(below(to, other.links_[child].label), other, child);
}

std::vector<Held> Chains::describe(Link link, const RowIndex& rows, size_t top) const {
  std::vector<Held> children;
  for (Link child = links_[link].first_child; child != none; child = links_[child].next_sibling) {
    const Entry& entry = links_[child];
    Held held{rows.name(entry.label.row), std::string(entry.label.type), false, entry.own.bytes,
              entry.own.blocks,           describe(child, rows, top)};
    for (const Held& below : held.children) {
      held.retained_bytes += below.retained_bytes;
      held.retained_blocks += below.retained_blocks;
    }
    if (held.retained_blocks != 0) children.push_back(std::move(held));
  }
  std::ranges::sort(children, [](const Held& a, const Held& b) {
    return std::tie(b.retained_bytes, a.name, a.type) < std::tie(a.retained_bytes, b.name, b.type);
  });
  if (top == 0 || children.size() <= top) return children;

  Held other;
  other.is_other = true;
  for (; children.size() > top; children.pop_back()) {
    other.retained_bytes += children.back().retained_bytes;
    other.retained_blocks += children.back().retained_blocks;
  }
  other.name = other_name(children, &Held::name);
  children.push_back(std::move(other));
  return children;
}

}  // namespace memlog
