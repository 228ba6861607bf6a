// A snapshot's blocks and roots. The heap must be as it is during Listener::on_snapshot.
#pragma once

#include <vector>

#include "model/heap_snapshot.h"
#include "replay/live_heap.h"

namespace memlog {

/// The process's heap blocks in no particular order, at their true addresses even if the log is packed.
void for_each_block(const HeapSnapshot& snapshot, const LiveHeap& heap, const LiveHeap::BlockVisitor& visit);

/// Memory whose words keep blocks alive. A word that lies in a live block is that block's, and no root's.
struct Root {
  uint64_t start = 0;
  uint64_t end = 0;
  /// `heap` stands for the blocks that the log lacks, and occurs only with format::gap_unknown_blocks.
  RegionKind kind = RegionKind::mapping;
  const HeapSnapshot::Region* region = nullptr;        ///< The one that it is, or is a part of.
  const HeapSnapshot::LoadedModule* module = nullptr;  ///< Of globals.
  SiteId site = SiteId::unknown;                       ///< Where a mapping was made, if the log says.
  bool has_chunk_links = false;                        ///< glibc's allocator keeps its lists here.

  /// glibc's lists point at chunk headers, which overlap the last 8 bytes of the block before.
  [[nodiscard]] bool is_chunk_link(uint64_t value, uint64_t block_address, uint64_t size_bytes) const {
    return has_chunk_links && value % 16 == 0 && value != block_address &&
           value + 8 >= block_address + size_bytes;
  }
};

/// Ascending, and without overlaps. They point into `snapshot`.
std::vector<Root> roots_of(const HeapSnapshot& snapshot, const LiveHeap& heap, const Catalog& catalog);

}  // namespace memlog
