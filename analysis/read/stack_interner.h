// Gives equal stacks and equal sites equal ids. A recursive program has millions of each, nearly all with one
// or two callees and one site, so those are found through the node itself and only the rest by hashing.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <tuple>
#include <vector>

#include "model/stacks.h"

namespace memlog {

/// Ids count up as the catalog's do, and each new entry is appended to `added`. Throws limits::Exceeded.
class StackInterner {
 public:
  StackId stack(const StackNode& node, std::vector<StackNode>& added);
  SiteId site(const Site& site, std::vector<Site>& added);

 private:
  struct Node {
    LocationId location{};
    StackId caller = StackId::empty;
    std::array<StackId, 2> first_callees{};
    SiteId first_site = SiteId::unknown;
  };
  struct SiteNames {
    NameId tag = NameId::none;
    NameId entry = NameId::none;
  };
  using Digest = std::pair<uint64_t, uint64_t>;

  StackId& place_of(const StackNode& node);
  SiteId& place_of(const Site& site);
  Digest digest_of(const StackNode& node);

  std::deque<Node> nodes_{Node{}};
  std::deque<SiteNames> sites_{SiteNames{}};
  absl::flat_hash_map<std::pair<StackId, LocationId>, StackId> later_callees_;
  absl::flat_hash_map<std::tuple<StackId, NameId, NameId>, SiteId> later_sites_;
  /// Stacks that are cut or folded are equal if they show the same frames, whatever their callers.
  absl::flat_hash_map<Digest, StackId> by_shown_frames_;
  Repeats repeats_;
  std::vector<LocationId> shown_;
};

}  // namespace memlog
