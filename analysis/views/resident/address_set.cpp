#include "views/resident/address_set.h"

#include <algorithm>
#include <utility>

namespace memlog {

AddressSet::AddressSet(std::vector<AddressSpan> spans) {
  std::ranges::sort(spans, {}, &AddressSpan::start);
  for (const AddressSpan span : spans) {
    if (span.start >= span.end) continue;
    if (spans_.empty() || span.start > spans_.back().end) spans_.push_back(span);
    spans_.back().end = std::max(spans_.back().end, span.end);
  }
  for (const AddressSpan span : spans_) bytes_before_.push_back(bytes() + (span.end - span.start));
}

uint64_t AddressSet::bytes_below(uint64_t address) const {
  const auto next = std::ranges::upper_bound(spans_, address, {}, &AddressSpan::end);
  const uint64_t whole_bytes = bytes_before_[static_cast<size_t>(next - spans_.begin())];
  return next != spans_.end() && next->start < address ? whole_bytes + (address - next->start) : whole_bytes;
}

AddressSet AddressSet::without(const AddressSet& other) const {
  std::vector<AddressSpan> left;
  auto hole = other.spans_.begin();
  for (AddressSpan span : spans_) {
    for (; hole != other.spans_.end() && hole->start < span.end; ++hole) {
      left.push_back({span.start, hole->start});
      span.start = std::max(span.start, hole->end);
      if (hole->end > span.end) break;
    }
    left.push_back(span);
  }
  return AddressSet(std::move(left));
}

uint64_t AddressSet::last_end_in(AddressSpan span) const {
  const auto next = std::ranges::lower_bound(spans_, span.end, {}, &AddressSpan::start);
  return next == spans_.begin() ? span.start : std::clamp(next[-1].end, span.start, span.end);
}

AddressSet AddressSet::widened(uint64_t unit_bytes) const {
  std::vector<AddressSpan> wide = spans_;
  for (AddressSpan& span : wide) span = span_of(span.start, span.end - span.start, unit_bytes);
  return AddressSet(std::move(wide));
}

}  // namespace memlog
