// Turns stacks into indexes into Report::frames, which holds each location's frames once.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <utility>
#include <vector>

#include "replay/selection.h"

namespace memlog {

class FrameTable {
 public:
  FrameTable(Selection& selection, std::vector<Frame>& frames) : selection_(selection), frames_(frames) {}

  /// Innermost first, for StackUsage::frames.
  std::vector<uint32_t> frames_of(StackId stack);

 private:
  Selection& selection_;
  std::vector<Frame>& frames_;
  std::unordered_map<LocationId, std::pair<uint32_t, uint32_t>> index_ranges_;
};

}  // namespace memlog
