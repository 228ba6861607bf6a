#include "graph/block_index.h"

#include <algorithm>
#include <utility>

#include "base/huge_pages.h"
#include "memlog/analysis/error.h"

namespace memlog {

BlockIndex::Builder::Builder(size_t block_count) { index_.entries_ = room_in_huge_pages<Entry>(block_count); }

void BlockIndex::Builder::add(uint64_t address, uint64_t size_bytes, uint32_t label) {
  // The other half of the numbers is left for roots.
  if (index_.size() == no_node / 2) throw Error("a snapshot has more than the limit of 2^31 blocks");
  if (size_bytes >= huge_size) index_.huge_sizes_[address] = size_bytes;
  index_.entries_.push_back(
      {address, static_cast<uint32_t>(std::min<uint64_t>(size_bytes, huge_size)), label});
  std::vector<uint64_t>& numbers = index_.region_numbers_;
  if (numbers.empty() || numbers.back() != address >> region_bits) numbers.push_back(address >> region_bits);
}

BlockIndex BlockIndex::Builder::finish() && {
  BlockIndex index = std::move(index_);
  std::vector<uint64_t>& numbers = index.region_numbers_;
  std::ranges::sort(numbers);
  numbers.erase(std::unique(numbers.begin(), numbers.end()), numbers.end());
  numbers.shrink_to_fit();
  index.regions_.resize(numbers.size());
  for (uint32_t place = 0; place < numbers.size(); ++place) index.region_places_[numbers[place]] = place;

  uint64_t number = UINT64_MAX;
  Pages* pages = nullptr;
  const auto slot_of = [&](uint64_t address) -> Node& {
    if (pages == nullptr || number != address >> region_bits) {
      number = address >> region_bits;
      pages = &index.regions_[index.region_places_.at(number)];
    }
    return (*pages)[page_of(address)];
  };

  // A counting sort by page. Each slot holds its page's count, then its end, and at last its start.
  const std::vector<Entry> unsorted = std::exchange(index.entries_, {});
  for (const Entry& entry : unsorted) ++slot_of(entry.address);
  Node end = 0;
  for (Pages& region : index.regions_) {
    for (Node& slot : region) slot = end += slot;
  }
  index.entries_ = zeros_in_huge_pages<Entry>(unsorted.size());
  for (const Entry& entry : unsorted) index.entries_[--slot_of(entry.address)] = entry;
  for (const Pages& region : index.regions_) {
    for (size_t page = 0; page < pages_per_region; ++page) {
      std::sort(index.entries_.data() + region[page], index.entries_.data() + region[page + 1],
                [](const Entry& a, const Entry& b) { return a.address < b.address; });
    }
  }
  return index;
}

Node BlockIndex::at_or_below(uint64_t address) const {
  const auto found = region_places_.find(address >> region_bits);
  if (found == region_places_.end()) {
    const auto above = std::ranges::upper_bound(region_numbers_, address >> region_bits);
    if (above == region_numbers_.begin()) return no_node;
    return regions_[static_cast<size_t>(above - region_numbers_.begin()) - 1].back() - 1;
  }
  const Pages& pages = regions_[found->second];
  const Node first = pages[page_of(address)];
  const Node end = pages[page_of(address) + 1];
  // A walk from the guess touches fewer cache lines than halving would.
  Node above = guess(pages, address);
  while (above < end && entries_[above].address <= address) ++above;
  while (above > first && entries_[above - 1].address > address) --above;
  // Below the first block, this wraps around to no_node.
  return above - 1;
}

void BlockIndex::prefetch_near(uint64_t address) const {
  const auto found = region_places_.find(address >> region_bits);
  if (found == region_places_.end()) return;
  const Node middle = guess(regions_[found->second], address);
  __builtin_prefetch(entries_.data() + (middle - std::min<Node>(middle, 1)));
  __builtin_prefetch(entries_.data() + std::min<size_t>(middle + 2, entries_.size()));
}

}  // namespace memlog
