// Turns events into the blocks that block.h describes.
#pragma once

#include <memory>
#include <span>

#include "model/event.h"
#include "read/packed/container.h"

namespace memlog::packed {

class BlockEncoder {
 public:
  /// The catalog must already hold all that the events will refer to.
  BlockEncoder(const Catalog& catalog, Compressor& out);
  ~BlockEncoder();

  void add(std::span<const Event> events);
  /// Writes the rest, and the block that ends the log.
  void finish();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog::packed
