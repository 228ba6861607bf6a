// What each root of one snapshot retains, of the blocks that the filters keep.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <vector>

#include "graph/object_graph.h"
#include "views/holders/chains.h"

namespace memlog {

struct Holdings {
  struct Holder {
    RootName root;
    Chains::Link chain = 0;
    Amount retained{};
    absl::flat_hash_map<SiteId, Amount> sites{};  ///< Only for stacks, or for people.
  };

  /// The first is `shared`. Some may retain nothing.
  std::vector<Holder> holders;
  Chains chains;
  /// Bytes of `shared` that a root is known to reach. Each block counts for two roots, though more may reach
  /// it.
  std::map<RootName, uint64_t> sharers;
  Amount unreached;
  bool lacks_blocks = false;
};

Holdings find_holdings(const ViewContext& context, const ObjectGraph& graph, RowIndex& rows);

}  // namespace memlog
