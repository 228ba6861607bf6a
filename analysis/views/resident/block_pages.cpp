#include "views/resident/block_pages.h"

#include <algorithm>
#include <utility>

namespace memlog {

template <class Visit>
AddressSpan BlockPages::visit_ends(AddressSpan block, Visit visit) const {
  const uint64_t first = block.start & ~(page_bytes_ - 1);
  if (block.end - first <= page_bytes_) {
    visit(first, block);
    return {};
  }
  const uint64_t last = (block.end - 1) & ~(page_bytes_ - 1);
  visit(first, AddressSpan{block.start, first + page_bytes_});
  visit(last, AddressSpan{last, block.end});
  return {first + page_bytes_, last};
}

void BlockPages::add(AddressSpan block) {
  const AddressSpan middle = visit_ends(block, [&](uint64_t address, AddressSpan part) {
    const auto [entry, is_new] = ends_.try_emplace(address);
    Page& page = entry->second;
    if (is_new) page.is_resident = resident_.bytes_in({address, address + page_bytes_}) == page_bytes_;
    // Blocks overlap only where the log has lost a free.
    page.covered_bytes =
        static_cast<uint32_t>(std::min(page.covered_bytes + part.end - part.start, page_bytes_));
    page.first_offset = std::min(page.first_offset, static_cast<uint32_t>(part.start - address));
    ++page.blocks;
  });
  if (middle.start < middle.end) middles_.push_back(middle);
}

ResidentUsage BlockPages::measure(AddressSpan block) const {
  ResidentUsage usage;
  const AddressSpan middle = visit_ends(block, [&](uint64_t address, AddressSpan part) {
    const Page& page = ends_.find(address)->second;
    if (page.is_resident) usage.resident_bytes += part.end - part.start;
    usage.pinned_bytes += gap_bytes(page) / page.blocks;
    if (part.start - address == page.first_offset) usage.pinned_bytes += gap_bytes(page) % page.blocks;
  });
  usage.resident_bytes += resident_.bytes_in(middle);
  usage.untouched_bytes = block.end - block.start - usage.resident_bytes;
  return usage;
}

AddressSet BlockPages::held() const {
  std::vector<AddressSpan> spans = middles_;
  for (const auto& [address, page] : ends_) spans.push_back({address, address + page_bytes_});
  return AddressSet(std::move(spans));
}

uint64_t BlockPages::pinned_bytes() const {
  uint64_t sum_bytes = 0;
  for (const auto& [address, page] : ends_) sum_bytes += gap_bytes(page);
  return sum_bytes;
}

}  // namespace memlog
