#include "replay/mapping_table.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>

#include "read/limits.h"

namespace memlog {
namespace {

uint64_t saturating_sum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

/// The offsets that a range shows.
template <class Entry>
AddressSpan offsets_of(const Entry& range) {
  return span_of(range.second.backing.offset, range.second.end - range.first);
}

}  // namespace

AddressSpan span_of(uint64_t address, uint64_t size_bytes, uint64_t page_bytes) {
  if (size_bytes == 0) return {address, address};
  uint64_t end = saturating_sum(address, size_bytes);
  if (end % page_bytes != 0) end = saturating_sum(end, page_bytes - end % page_bytes);
  return {address - address % page_bytes, end};
}

MappingTable::Ranges::iterator MappingTable::split_ranges(uint64_t address) {
  const auto next = ranges_.lower_bound(address);
  if (next == ranges_.begin()) return next;
  auto& [start, before] = *std::prev(next);
  if (before.end <= address) return next;
  Range rest{std::exchange(before.end, address), before.backing};
  rest.backing.offset = saturating_sum(rest.backing.offset, address - start);
  return ranges_.emplace_hint(next, address, rest);
}

MappingTable::Pieces::iterator MappingTable::split_pieces(Place place) {
  const auto next = pieces_.lower_bound(place);
  if (next == pieces_.begin()) return next;
  auto& [start, before] = *std::prev(next);
  if (start.first != place.first || before.end <= place.second) return next;
  return pieces_.emplace_hint(
      next, place, Piece{std::exchange(before.end, place.second), before.range_count, before.mapping});
}

void MappingTable::show(const Ranges::value_type& range, const std::shared_ptr<Mapping>& added) {
  const uint64_t object = range.second.backing.object;
  const auto [start, end] = offsets_of(range);
  split_pieces({object, end});
  auto piece = split_pieces({object, start});
  for (uint64_t at = start; at < end; at = piece++->second.end) {
    const bool is_ahead = piece != pieces_.end() && piece->first < Place{object, end};
    if (const uint64_t gap_end = is_ahead ? piece->first.second : end; gap_end > at) {
      piece = pieces_.emplace_hint(piece, Place{object, at}, Piece{gap_end, 0, added});
      added->live_bytes += gap_end - at;
    }
    ++piece->second.range_count;
  }
}

void MappingTable::hide(const Ranges::value_type& range, const Removed& removed) {
  if (range.second.backing.is_reserved) return;
  const uint64_t object = range.second.backing.object;
  const auto [start, end] = offsets_of(range);
  split_pieces({object, end});
  for (auto next = split_pieces({object, start});
       next != pieces_.end() && next->first < Place{object, end};) {
    const auto piece = next++;
    if (--piece->second.range_count != 0) continue;
    const std::shared_ptr<Mapping> mapping = std::move(piece->second.mapping);
    const uint64_t gone_bytes = piece->second.end - piece->first.second;
    pieces_.erase(piece);
    mapping->live_bytes -= gone_bytes;
    removed(*mapping, gone_bytes);
  }
}

Mapping MappingTable::finish(Mapping& added) {
  added.size_bytes = added.live_bytes;
  if (added.size_bytes != 0) added.serial = ++last_serial_;
  return added;
}

Mapping MappingTable::insert(AddressSpan span, Backing backing, const Mapping& origin) {
  if (span.start == span.end) return {};
  if (backing.object == 0) backing.offset = span.start;
  const auto range = ranges_.emplace(span.start, Range{span.end, backing}).first;
  const auto added = std::make_shared<Mapping>(origin);
  if (!backing.is_reserved) show(*range, added);
  return finish(*added);
}

Mapping MappingTable::commit(AddressSpan pages, const Mapping& origin) {
  const auto added = std::make_shared<Mapping>(origin);
  const auto end = split_ranges(pages.end);
  for (auto range = split_ranges(pages.start); range != end; ++range) {
    if (std::exchange(range->second.backing.is_reserved, false)) show(*range, added);
  }
  return finish(*added);
}

void MappingTable::decommit(AddressSpan pages, const Removed& removed) {
  const auto end = split_ranges(pages.end);
  for (auto range = split_ranges(pages.start); range != end; ++range) {
    hide(*range, removed);
    range->second.backing.is_reserved = true;
  }
}

void MappingTable::erase(AddressSpan pages, const Removed& removed) {
  if (pages.start == pages.end) return;
  const auto end = split_ranges(pages.end);
  for (auto range = split_ranges(pages.start); range != end; range = ranges_.erase(range))
    hide(*range, removed);
}

void MappingTable::detach(uint64_t address, const Removed& removed) {
  uint64_t object = 0;
  for (auto range = ranges_.lower_bound(address); range != ranges_.end(); range = ranges_.erase(range)) {
    const Backing& backing = range->second.backing;
    if (object == 0) object = backing.object;
    if (object == 0 || backing.object != object || backing.offset != range->first - address) return;
    hide(*range, removed);
  }
}

std::optional<Backing> MappingTable::backing_at(uint64_t address) const {
  const auto next = ranges_.upper_bound(address);
  if (next == ranges_.begin() || std::prev(next)->second.end <= address) return std::nullopt;
  const auto& [start, range] = *std::prev(next);
  Backing backing = range.backing;
  backing.offset = saturating_sum(backing.offset, address - start);
  return backing;
}

void MappingTable::for_each_range(const RangeVisitor& visit) const {
  for (const auto& range : ranges_) {
    if (range.second.backing.is_reserved) continue;
    const uint64_t object = range.second.backing.object;
    const auto [start, end] = offsets_of(range);
    auto piece = pieces_.upper_bound({object, start});
    if (piece != pieces_.begin()) --piece;
    for (; piece != pieces_.end() && piece->first < Place{object, end}; ++piece) {
      if (piece->first.first != object || piece->second.end <= start) continue;
      visit({range.first + (std::max(piece->first.second, start) - start),
             range.first + (std::min(piece->second.end, end) - start)},
            *piece->second.mapping);
    }
  }
}

void MappingTable::for_each(
    const std::function<void(uint64_t address, const Mapping& mapping)>& visit) const {
  std::unordered_set<const Mapping*> seen;
  for (const auto& range : ranges_) {
    if (range.second.backing.is_reserved) continue;
    const uint64_t object = range.second.backing.object;
    const auto [start, end] = offsets_of(range);
    // A piece that starts earlier is shown by an earlier part of a range that was split.
    for (auto piece = pieces_.lower_bound({object, start});
         piece != pieces_.end() && piece->first < Place{object, end}; ++piece) {
      const Mapping& mapping = *piece->second.mapping;
      if (seen.insert(&mapping).second) visit(range.first + (piece->first.second - start), mapping);
    }
  }
}

void MappingTable::describe(const std::function<void(const past::Fact& part)>& on_part,
                            const std::function<void(const Mapping& mapping)>& on_mapping) const {
  for (const auto& [start, range] : ranges_) {
    const Backing& backing = range.backing;
    on_part(past::MappedRange{start, range.end, backing.object, backing.offset, backing.is_reserved});
  }
  std::multimap<uint64_t, const Pieces::value_type*> by_serial;
  for (const auto& entry : pieces_) by_serial.emplace(entry.second.mapping->serial, &entry);
  for (auto next = by_serial.begin(); next != by_serial.end();) {
    const auto& [place, piece] = *next++->second;
    on_part(past::MappedPiece{place.second, piece.end, piece.range_count, place.first});
    if (next == by_serial.end() || next->first != piece.mapping->serial) on_mapping(*piece.mapping);
  }
}

void MappingTable::restore(const past::MappedRange& range) {
  if (range.start >= range.end || (!ranges_.empty() && ranges_.rbegin()->second.end > range.start)) return;
  ranges_[range.start] = {range.end, {range.object, range.offset, range.is_reserved != 0}};
}

void MappingTable::restore(const past::MappedPiece& piece) {
  const auto next = pieces_.lower_bound({piece.object, piece.end});
  const bool overlaps = next != pieces_.begin() && std::prev(next)->first.first == piece.object &&
                        std::prev(next)->second.end > piece.start;
  if (!restored_) restored_ = std::make_shared<Mapping>();
  if (overlaps || piece.start >= piece.end || piece.range_count == 0 ||
      piece.end - piece.start > limits::max_size_bytes - restored_->live_bytes)
    return;
  restored_->live_bytes += piece.end - piece.start;
  pieces_.emplace_hint(next, Place{piece.object, piece.start},
                       Piece{piece.end, piece.range_count, restored_});
}

Mapping MappingTable::restore(const past::Mapped& mapped, const Mapping& origin) {
  const std::shared_ptr<Mapping> mapping = std::exchange(restored_, nullptr);
  if (!mapping) return {};
  return *mapping = {++last_serial_, mapped.size_bytes,   origin.site,
                     origin.thread,  mapping->live_bytes, origin.birth};
}

}  // namespace memlog
