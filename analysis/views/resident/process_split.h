// One process's RSS at a snapshot, split into parts.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/heap_snapshot.h"
#include "replay/live_heap.h"
#include "views/parts/row_index.h"

namespace memlog {

struct ProcessSplit {
  /// The blocks of one row and one site.
  struct Tally {
    RowId row{};
    SiteId site = SiteId::unknown;
    double blocks = 0;
    uint64_t bytes = 0;
    ResidentUsage usage{};
  };
  /// A part, and a name that is empty if the part has only one.
  using Place = std::pair<ResidentPart, std::string>;

  std::map<Place, uint64_t> places;  ///< They sum to RSS.
  std::vector<Tally> tallies;        ///< Only of the blocks that the filters keep.
  bool knows_blocks = true;
  /// At most this much of what is called pinned or free is blocks that the log lacks.
  uint64_t hidden_bytes = 0;
  uint64_t unplaced_bytes = 0;  ///< Of blocks in mappings whose pages aren't listed.
  uint64_t unsure_bytes = 0;

  uint64_t swapped_bytes = 0;
  uint64_t lazily_freed_bytes = 0;
  uint64_t huge_page_bytes = 0;
  uint64_t hugetlb_bytes = 0;

  // These two are parts of `free`.
  uint64_t trimmable_bytes = 0;  ///< The allocator could give it back if it were asked.
  uint64_t arena_top_bytes = 0;  ///< At the top of glibc's arenas for threads, where malloc_trim leaves it.
  uint64_t arenas = 0;

  [[nodiscard]] ResidentParts parts() const;
};

/// `most_hidden_bytes` bounds the blocks that the log lacks, if there are any and a bound is known. Nothing
/// if the snapshot has no list of pages.
std::optional<ProcessSplit> split_process(const ViewContext& context, const HeapSnapshot& snapshot,
                                          const LiveHeap& heap, RowIndex& rows,
                                          std::optional<uint64_t> most_hidden_bytes);

}  // namespace memlog
