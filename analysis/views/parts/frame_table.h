// Turns stacks into indexes into Report::frames, which holds each location's frames once.
#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "model/stacks.h"
#include "views/view.h"

namespace memlog {

class FrameTable {
 public:
  FrameTable(const ViewContext& context, std::vector<Frame>& frames)
      : catalog_(context.catalog), attributor_(context.attributor), frames_(frames) {}

  /// Sets the frames of `usage`, and whether it is folded.
  void describe(StackId stack, StackUsage& usage);
  /// Only the frames that a Place can be. The others would open the debug information of every library in
  /// the stack, and the C library's takes longer to decompress than many a log takes to read.
  void describe_for_place(StackId stack, StackUsage& usage);

 private:
  void add_frames(LocationId location, bool folded, StackUsage& usage);

  const Catalog& catalog_;
  Attributor& attributor_;
  std::vector<Frame>& frames_;
  /// By twice the location, plus one if it is folded.
  std::vector<std::pair<uint32_t, uint32_t>> index_ranges_;
  ShownFrames shown_;
};

}  // namespace memlog
