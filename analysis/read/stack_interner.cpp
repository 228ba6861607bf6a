#include "read/stack_interner.h"

#include <bit>

#include "read/limits.h"

namespace memlog {

StackId StackInterner::stack(const StackNode& node, std::vector<StackNode>& added) {
  StackId& id = place_of(node);
  if (id != StackId::empty) return id;
  if (nodes_.size() == limits::max_table_entries) throw limits::too_many("distinct stacks");
  id = static_cast<StackId>(nodes_.size());
  nodes_.push_back({node.location, node.caller});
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
  if (node.kept_frames != 0 || node.folded) return by_shown_frames_[digest_of(node)];
  for (StackId& callee : nodes_[index_of(node.caller)].first_callees) {
    if (callee == StackId::empty || nodes_[index_of(callee)].location == node.location) return callee;
  }
  return later_callees_[{node.caller, node.location}];
}

SiteId& StackInterner::place_of(const Site& site) {
  SiteId& first = nodes_[index_of(site.stack)].first_site;
  const SiteNames& names = sites_[index_of(first)];
  if (first == SiteId::unknown || (names.tag == site.tag && names.entry == site.entry)) return first;
  return later_sites_[{site.stack, site.tag, site.entry}];
}

StackInterner::Digest StackInterner::digest_of(const StackNode& node) {
  repeats_.start_stack();
  shown_.clear();
  Node at{node.location, node.caller};
  for (size_t left = StackLocations::frames_kept_by(node); left > 0; --left) {
    if (!repeats_.meet(at.location) || !node.folded) shown_.push_back(at.location);
    if (at.caller == StackId::empty) break;
    at = nodes_[index_of(at.caller)];
  }
  Digest digest{shown_.size(), 0};
  for (const LocationId location : shown_) {
    const uint64_t word = 2 * index_of(location) + (node.folded && repeats_.has_repeated(location) ? 1 : 0);
    digest.first = std::rotl((digest.first ^ word) * 0x9e37'79b9'7f4a'7c15ULL, 31);
    digest.second = std::rotl((digest.second + word) * 0xc2b2'ae3d'27d4'eb4fULL, 27);
  }
  return digest;
}

}  // namespace memlog
