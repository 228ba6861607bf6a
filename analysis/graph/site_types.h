// Gives a type to the sites whose stacks tell none, by the vtables that their blocks have in snapshots. It
// then goes for their other blocks too, which no snapshot saw.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <set>
#include <string>
#include <string_view>

#include "graph/data_names.h"
#include "replay/snapshot_parts.h"

namespace memlog {

class SiteTypes {
 public:
  SiteTypes(DataNames& names, Attributor& attributor) : names_(names), attributor_(attributor) {}

  /// Says whether some site's type has changed.
  bool learn(const HeapSnapshot& snapshot, const LiveHeap& heap);

 private:
  struct Evidence {
    std::set<std::string_view> classes;
    uint64_t typed_blocks = 0;
    uint64_t blocks = 0;
    std::string type;  ///< What the attributor has been told.
  };

  static std::string type_by(const Evidence& evidence);

  DataNames& names_;
  Attributor& attributor_;
  absl::flat_hash_map<SiteId, Evidence> sites_;
};

}  // namespace memlog
