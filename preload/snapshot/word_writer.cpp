#include "snapshot/word_writer.h"

#include <algorithm>

namespace memlog::snapshot {
namespace {

/// A block may be a thread's stack, or have lost all access as a guard. But a large area without access is a
/// reservation, and would make pointers of all sorts of numbers.
bool may_have_blocks(const Area& area) {
  constexpr uintptr_t largest_guard_bytes = 16 << 20;
  return area.is_anonymous && (area.is_readable || area.end - area.start <= largest_guard_bytes);
}

}  // namespace

WordWriter::WordWriter(Stream& stream, const Layout& layout) : stream_(stream), layout_(layout) {
  for (const Area& area : layout.areas()) {
    if (may_have_blocks(area) || area.is_in_module)
      mark(area.start, area.end, area.is_in_module ? has_vtables : has_blocks);
  }
}

void WordWriter::mark(uintptr_t start, uintptr_t end, uint8_t contents) {
  lowest_ = std::min(lowest_, start);
  highest_ = std::max(highest_, end);
  const uintptr_t first = start >> stretch_shift;
  const uintptr_t last = std::min((end - 1) >> stretch_shift, first + stretch_count);
  for (uintptr_t stretch = first; stretch <= last; ++stretch) stretches_[stretch % stretch_count] |= contents;
}

inline bool WordWriter::is_in_blocks(uintptr_t value) {
  if (recent_[0].contains(value) || recent_[1].contains(value)) [[likely]]
    return true;
  if ((stretches_[(value >> stretch_shift) % stretch_count] & has_blocks) == 0) return false;
  const Area* area = layout_.area_at(value);
  if (area == nullptr || !may_have_blocks(*area)) return false;
  recent_[1] = recent_[0];
  recent_[0] = {area->start, area->end - area->start};
  return true;
}

/// In the Itanium ABI, an object's first word points at its functions, after a zero offset and its type.
bool WordWriter::looks_like_vtable(uintptr_t value) const {
  const uintptr_t start = value - 2 * sizeof value;
  const Area* area = layout_.area_at(value);
  if (area == nullptr || !area->is_in_module || !os::is_readable(start) || !os::is_readable(value))
    return false;
  const auto* words = reinterpret_cast<const uintptr_t*>(start);
  const Area* type = layout_.area_at(words[1]);
  const Area* code = layout_.area_at(words[2]);
  // A class with a virtual base and no virtual function has a table that ends at its type.
  const bool has_type = type != nullptr && type->is_in_module;
  return words[0] == 0 && (has_type || (words[1] == 0 && code != nullptr && code->is_executable));
}

inline bool WordWriter::is_vtable(uintptr_t value) {
  if (value % sizeof value != 0 || (stretches_[(value >> stretch_shift) % stretch_count] & has_vtables) == 0)
    return false;
  uintptr_t& judged = judged_[value / sizeof value % std::size(judged_)];
  if ((judged & ~uintptr_t{1}) != value) judged = value | (looks_like_vtable(value) ? 1 : 0);
  return (judged & 1) != 0;
}

void WordWriter::add(uintptr_t place, arch::Words words, bool may_be_blocks) {
  const uintptr_t lowest = lowest_;
  const uintptr_t span = highest_ - lowest_;
  for (size_t first = 0; first < words.size(); first += batch_words) {
    const uintptr_t* const batch = words.data() + first;
    const size_t count = std::min(batch_words, words.size() - first);
    // Pointers and other words alternate unpredictably, so the first sieve has no branch.
    uint16_t found[batch_words];
    size_t found_count = 0;
    for (size_t i = 0; i < count; ++i) {
      found[found_count] = static_cast<uint16_t>(i);
      found_count += (batch[i] & arch::address_mask) - lowest < span ? 1U : 0U;
    }
    if (coded_bytes_ + found_count * format::WordCoder::room_bytes > sizeof coded_) flush();
    format::WordCoder coder = coder_;
    uint8_t* out = coded_ + coded_bytes_;
    for (size_t i = 0; i < found_count; ++i) {
      const uintptr_t value = batch[found[i]] & arch::address_mask;
      if (is_in_blocks(value) || (may_be_blocks && is_vtable(value)))
        out = coder.put(out, place + (first + found[i]) * sizeof value, value);
    }
    coder_ = coder;
    coded_bytes_ = static_cast<size_t>(out - coded_);
  }
}

void WordWriter::flush() {
  if (coded_bytes_ == 0) return;
  stream_.write(format::SnapshotWords{base_place_, {reinterpret_cast<const char*>(coded_), coded_bytes_}});
  ++record_count_;
  coded_bytes_ = 0;
  base_place_ = coder_.place;
  coder_ = {.place = base_place_};
}

uint64_t WordWriter::finish() {
  flush();
  return record_count_;
}

}  // namespace memlog::snapshot
