// A snapshot in a packed log. It follows the block whose last event it is.
//
// It alone has addresses: the live blocks' are listed for each kind of block that the log tells apart.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "model/heap_snapshot.h"
#include "read/packed/block.h"
#include "read/packed/container.h"
#include "read/packed/preface.h"

namespace memlog::packed {

/// Blocks that no report can tell apart.
struct Alike {
  Shape shape;
  ThreadId owner{};  ///< By the packed log's own numbering, as is the site.
  uint32_t epoch = 0;
};

struct PlacedBlock {
  uint64_t address = 0;
  Alike alike;
};

void write_snapshot(Compressor& out, const HeapSnapshot& snapshot, std::vector<PlacedBlock> blocks);

/// Gives the slot of the first such block, or of the next.
using SlotFinder = std::function<uint32_t(const Alike& alike, bool is_first)>;

/// Without `find_slot`, the blocks are skipped. Throws Unreadable and limits::Exceeded.
std::shared_ptr<HeapSnapshot> read_snapshot(Decompressor& in, const Preface& preface, ProcessId process,
                                            Duration time, const SlotFinder& find_slot);

}  // namespace memlog::packed
