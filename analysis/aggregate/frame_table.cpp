#include "aggregate/frame_table.h"

namespace memlog {

std::vector<uint32_t> FrameTable::frames_of(StackId stack) {
  const Catalog& catalog = selection_.catalog();
  std::vector<uint32_t> indexes;
  for (; stack != StackId::empty; stack = catalog.stacks[stack].caller) {
    const LocationId location = catalog.stacks[stack].location;
    const auto [entry, is_new] = index_ranges_.try_emplace(location);
    auto& [first, end] = entry->second;
    if (is_new) {
      first = static_cast<uint32_t>(frames_.size());
      for (Frame& frame : selection_.attributor().frames_at(location)) frames_.push_back(std::move(frame));
      end = static_cast<uint32_t>(frames_.size());
    }
    for (uint32_t index = first; index < end; ++index) indexes.push_back(index);
  }
  return indexes;
}

}  // namespace memlog
