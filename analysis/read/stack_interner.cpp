#include "read/stack_interner.h"

#include "read/limits.h"

namespace memlog {
namespace {

uint32_t shape_of(const StackNode& node) { return 2U * node.kept_frames + (node.folded ? 1 : 0); }

}  // namespace

StackId StackInterner::stack(const StackNode& node, std::vector<StackNode>& added) {
  StackId& id = place_of(node);
  if (id != StackId::empty) return id;
  if (nodes_.size() == limits::max_table_entries) throw limits::too_many("distinct stacks");
  id = static_cast<StackId>(nodes_.size());
  nodes_.push_back({node.location, shape_of(node)});
  added.push_back(node);
  return id;
}

SiteId StackInterner::site(const Site& site, std::vector<Site>& added) {
  if (site.stack == StackId::empty && site.tag == NameId::none && site.entry == NameId::none)
    return SiteId::unknown;
  SiteId& id = place_of(site);
  if (id != SiteId::unknown) return id;
  if (sites_.size() == limits::max_table_entries) throw limits::too_many("pairs of a stack and a tag");
  id = static_cast<SiteId>(sites_.size());
  sites_.push_back({site.tag, site.entry});
  added.push_back(site);
  return id;
}

StackId& StackInterner::place_of(const StackNode& node) {
  for (StackId& callee : nodes_[index_of(node.caller)].first_callees) {
    const Node& known = nodes_[index_of(callee)];
    if (callee == StackId::empty || (known.location == node.location && known.shape == shape_of(node)))
      return callee;
  }
  return later_callees_[{node.caller, node.location, shape_of(node)}];
}

SiteId& StackInterner::place_of(const Site& site) {
  SiteId& first = nodes_[index_of(site.stack)].first_site;
  const SiteNames& names = sites_[index_of(first)];
  if (first == SiteId::unknown || (names.tag == site.tag && names.entry == site.entry)) return first;
  return later_sites_[{site.stack, site.tag, site.entry}];
}

}  // namespace memlog
