// Who points at whom in one snapshot: its live blocks and its roots. It outlives the snapshot and the heap.
#pragma once

#include <vector>

#include "graph/block_index.h"
#include "graph/edges.h"
#include "graph/root_names.h"

namespace memlog {

/// What many blocks have in common.
struct BlockOrigin {
  SiteId site = SiteId::unknown;
  ThreadId thread{};
  uint32_t birth = 0;
  Location first_word{};  ///< Where that points, if into a module: perhaps at a vtable.
};

/// The first nodes are the blocks, by address, and the rest are the roots.
class ObjectGraph {
 public:
  /// Naming the roots reads the modules' files, so it is done only for those who ask.
  struct Naming {
    DataNames& names;
    Attributor& attributor;
  };

  /// Without `naming`, all roots are one. Throws Error.
  ObjectGraph(const HeapSnapshot& snapshot, const LiveHeap& heap, const Catalog& catalog,
              const Naming* naming);

  [[nodiscard]] const Edges& edges() const { return edges_; }
  [[nodiscard]] Node block_count() const { return static_cast<Node>(blocks_.size()); }
  [[nodiscard]] uint64_t address(Node block) const { return blocks_.address(block); }
  [[nodiscard]] uint64_t size_bytes(Node block) const { return blocks_.size_bytes(block); }
  [[gnu::always_inline]] void prefetch(Node node) const {
    if (node < block_count()) blocks_.prefetch(node);
  }
  /// An index into `origins`.
  [[nodiscard]] uint32_t origin_of(Node block) const { return blocks_.label(block); }
  [[nodiscard]] const std::vector<BlockOrigin>& origins() const { return origins_; }
  [[nodiscard]] Block block_of(const BlockOrigin& origin, uint64_t size_bytes = 0) const {
    return {size_bytes, size_bytes, 1, origin.site, origin.thread, process_, origin.birth};
  }

  /// In the order of their nodes. Each points at some block.
  [[nodiscard]] const std::vector<RootName>& roots() const { return roots_; }
  /// Their nodes, by rank_of.
  [[nodiscard]] std::vector<std::vector<Node>> ranked_roots() const;

 private:
  class Builder;

  ProcessId process_;
  BlockIndex blocks_;
  std::vector<BlockOrigin> origins_;
  std::vector<RootName> roots_;
  Edges edges_;
};

/// The place in a module's file that an address of the process stands for. Its module is none if there is
/// none.
Location location_in(const HeapSnapshot& snapshot, uint64_t address);

}  // namespace memlog
