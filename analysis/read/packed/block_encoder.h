// Turns events into the blocks that block.h describes.
#pragma once

#include <memory>

#include "model/event.h"
#include "read/packed/block.h"
#include "read/packed/container.h"
#include "read/packed/snapshot_coding.h"

namespace memlog::packed {

/// The block that a free was matched to.
struct FreedBlock {
  Shape shape;
  ThreadId owner{};
  uint32_t epoch = 0;  ///< Of its allocation.
  bool was_latest = false;
  bool is_overwritten = false;
};

class BlockEncoder {
 public:
  explicit BlockEncoder(Compressor& out);
  ~BlockEncoder();

  void add_allocation(ThreadId thread, bool is_in_pool, Shape shape);
  void add_free(ThreadId thread, bool is_in_pool, const FreedBlock& block);
  void add_unknown_free(ThreadId thread, bool is_in_pool);
  /// `blocks` are those of its process's heap.
  void add_snapshot(const Event& event, const HeapSnapshot& snapshot, std::vector<PlacedBlock> blocks);
  /// Any other event. Throws Error.
  void add(const Event& event);

  [[nodiscard]] uint32_t epoch() const;

  /// Writes the rest, and the block that ends the log.
  void finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog::packed
