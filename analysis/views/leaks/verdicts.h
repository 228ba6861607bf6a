// What a snapshot says of one process's blocks, kept until the run's end shows which of them survive.
//
// A packed log has no addresses outside its snapshots, so blocks are told apart only by site, thread, birth
// and size. No figure depends on which of several such blocks is the lost one.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <vector>

#include "graph/lost_blocks.h"
#include "graph/object_graph.h"
#include "views/view.h"

namespace memlog {

class Verdicts {
 public:
  struct Verdict {
    Fate fate = Fate::reachable;  ///< That too for a block that came after the snapshot.
    std::string_view type{};      ///< Its vtable's, if the rows are types and its stack tells none.
  };

  Verdicts(const ViewContext& context, const ObjectGraph& graph, bool lacks_blocks);

  /// Each verdict is given out once, until `rewind`.
  Verdict take(const Block& survivor);
  void rewind();

  /// Adds this process's part, once all its survivors have been taken.
  void describe(Reachability& reachability) const;

 private:
  struct Likeness {
    SiteId site;
    ThreadId thread;
    uint32_t birth;
    uint64_t size_bytes;

    bool operator==(const Likeness&) const = default;
  };
  /// Each of millions of survivors is looked up twice, and a tuple's own hash takes longer than the rest.
  struct Hash {
    size_t operator()(const Likeness& of) const {
      return absl::Hash<uint64_t>()((index_of(of.site) << 32 | of.birth) * 0x9e37'79b9'7f4a'7c15 +
                                    (index_of(of.thread) << 40) + of.size_bytes);
    }
  };
  static constexpr uint32_t no_group = UINT32_MAX;

  /// Blocks that are alike, and have the same verdict.
  struct Group {
    Verdict verdict;
    uint32_t blocks = 0;
    uint32_t taken = 0;
    uint32_t next = no_group;  ///< Of the same likeness.
  };

  Group& group_of(const Likeness& likeness, const Verdict& verdict);

  std::vector<bool> has_groups_;  ///< By site. Most survivors have none, and so need no lookup.
  absl::flat_hash_map<Likeness, uint32_t, Hash> first_groups_;
  std::vector<Group> groups_;
  Reachability summary_;
};

/// Joins the cycles that have the same members, and puts the largest first.
void merge_cycles(std::vector<LostCycle>& cycles);

}  // namespace memlog
