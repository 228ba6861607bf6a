// Finds the address range that holds an address, and never a mere neighbour.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace memlog {

template <class Value>
class RangeIndex {
 public:
  struct Range {
    uint64_t start;
    uint64_t end;
    Value value;
    uint64_t reach = 0;  ///< The furthest end of this range and those before it, which bounds a search.
  };

  void add(uint64_t start, uint64_t end, Value value) { ranges_.push_back({start, end, std::move(value)}); }

  /// Must come between the last `add` and the first search.
  void sort() {
    std::ranges::sort(ranges_, {}, &Range::start);
    uint64_t reach = 0;
    for (Range& range : ranges_) range.reach = reach = std::max(reach, range.end);
  }

  /// Calls `visit` with each range that holds the address, the latest start first.
  template <class Visitor>
  void for_each_holding(uint64_t address, Visitor visit) const {
    auto range = std::ranges::upper_bound(ranges_, address, {}, &Range::start);
    while (range != ranges_.begin() && (--range)->reach > address) {
      if (address < range->end) visit(*range);
    }
  }

  /// The value of the range that starts last among those that hold the address, or null.
  [[nodiscard]] const Value* find(uint64_t address) const {
    const Value* found = nullptr;
    for_each_holding(address, [&](const Range& range) {
      if (found == nullptr) found = &range.value;
    });
    return found;
  }

 private:
  std::vector<Range> ranges_;
};

}  // namespace memlog
