#include "views/parts/frame_table.h"

#include <algorithm>

namespace memlog {

void FrameTable::describe(StackId stack, StackUsage& usage) {
  usage.folded = catalog_.stacks[stack].folded;
  for (const auto [location, folded] : shown_.of(catalog_, stack)) add_frames(location, folded, usage);
}

void FrameTable::describe_for_place(StackId stack, StackUsage& usage) {
  const auto is_wrapper = [&](uint32_t index) { return frames_[index].wrapper; };
  for (const auto [location, folded] : shown_.of(catalog_, stack)) {
    if (std::ranges::all_of(usage.frames, is_wrapper) || attributor_.may_be_own(location))
      add_frames(location, folded, usage);
  }
}

void FrameTable::add_frames(LocationId location, bool folded, StackUsage& usage) {
  index_ranges_.resize(2 * catalog_.locations.size());
  auto& [first, end] = index_ranges_[2 * index_of(location) + (folded ? 1 : 0)];
  if (first == end) {
    first = static_cast<uint32_t>(frames_.size());
    for (Frame& frame : attributor_.frames_at(location))
      frames_.emplace_back(std::move(frame)).folded = folded;
    end = static_cast<uint32_t>(frames_.size());
  }
  for (uint32_t index = first; index < end; ++index) usage.frames.push_back(index);
}

}  // namespace memlog
