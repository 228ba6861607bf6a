// Turns the blocks that block.h describes into events, with made-up addresses that match as the real ones
// did.
#pragma once

#include <memory>
#include <optional>

#include "read/event_writer.h"
#include "read/packed/preface.h"

namespace memlog::packed {

class BlockDecoder {
 public:
  BlockDecoder(const Preface& preface, Decompressor& in, EventWriter& out);
  ~BlockDecoder();

  /// As Source::read_until. Throws Unreadable and limits::Exceeded.
  std::optional<uint64_t> read_until(uint64_t limit_ns);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog::packed
