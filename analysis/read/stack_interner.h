// Gives equal stacks and equal sites equal ids. A recursive program has millions of each, nearly all with a
// few callees and one site, so those are found through the node itself and only the rest by hashing.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <array>
#include <deque>
#include <tuple>
#include <vector>

#include "model/catalog.h"

namespace memlog {

/// Ids count up as the catalog's do, and each new entry is appended to `added`. Throws limits::Exceeded.
class StackInterner {
 public:
  StackId stack(const StackNode& node, std::vector<StackNode>& added);
  SiteId site(const Site& site, std::vector<Site>& added);

 private:
  struct Node {
    LocationId location{};
    uint32_t shape = 0;
    std::array<StackId, 3> first_callees{};
    SiteId first_site = SiteId::unknown;
  };
  struct SiteNames {
    NameId tag = NameId::none;
    NameId entry = NameId::none;
  };

  StackId& place_of(const StackNode& node);
  SiteId& place_of(const Site& site);

  std::deque<Node> nodes_{Node{}};
  std::deque<SiteNames> sites_{SiteNames{}};
  absl::flat_hash_map<std::tuple<StackId, LocationId, uint32_t>, StackId> later_callees_;
  absl::flat_hash_map<std::tuple<StackId, NameId, NameId>, SiteId> later_sites_;
};

}  // namespace memlog
