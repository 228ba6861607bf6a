#include "replay/mapping_table.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>
#include <utility>

#include "read/limits.h"

namespace memlog {
namespace {

uint64_t saturating_sum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

}  // namespace

uint64_t MappingTable::insert(uint64_t address, uint64_t size_bytes, SiteId site, ThreadId thread) {
  pieces_[address] = {address + size_bytes, std::make_shared<Mapping>(Mapping{++last_serial_, size_bytes,
                                                                              site, thread, size_bytes})};
  return last_serial_;
}

void MappingTable::erase(uint64_t address, uint64_t size_bytes, uint64_t page_bytes, const Visitor& removed) {
  if (size_bytes == 0) return;
  const uint64_t start = address - address % page_bytes;
  uint64_t end = saturating_sum(address, size_bytes);
  if (end % page_bytes != 0) end = saturating_sum(end, page_bytes - end % page_bytes);

  auto next = pieces_.upper_bound(start);
  if (next != pieces_.begin() && std::prev(next)->second.end > start) --next;
  while (next != pieces_.end() && next->first < end) {
    const uint64_t piece_start = next->first;
    const Piece piece = std::move(next->second);
    next = pieces_.erase(next);
    if (piece_start < start) pieces_[piece_start] = {start, piece.mapping};
    if (piece.end > end) pieces_[end] = piece;
    const uint64_t gone_bytes = std::min(piece.end, end) - std::max(piece_start, start);
    piece.mapping->live_bytes -= gone_bytes;
    removed(*piece.mapping, gone_bytes);
  }
}

bool MappingTable::contains(uint64_t address) const {
  const auto next = pieces_.upper_bound(address);
  return next != pieces_.begin() && std::prev(next)->second.end > address;
}

void MappingTable::for_each(
    const std::function<void(uint64_t address, const Mapping& mapping)>& visit) const {
  std::unordered_set<const Mapping*> seen;
  for (const auto& [start, piece] : pieces_) {
    if (seen.insert(piece.mapping.get()).second) visit(start, *piece.mapping);
  }
}

void MappingTable::save(CheckpointWriter& out) const {
  out.put(last_serial_, pieces_.size());
  for (const auto& [start, piece] : pieces_) {
    const Mapping& mapping = *piece.mapping;
    out.put(start, piece.end, mapping.serial, mapping.size_bytes, mapping.site, mapping.thread);
  }
}

void MappingTable::load(CheckpointReader& in, const Catalog& catalog) {
  last_serial_ = in.get();
  std::map<uint64_t, std::shared_ptr<Mapping>> by_serial;
  for (uint64_t left = in.get(), last_end = 0; left > 0; --left) {
    const uint64_t start = in.get();
    const uint64_t end = in.get();
    CheckpointReader::require(std::exchange(last_end, end) <= start && start < end);
    const Mapping saved{in.get(), in.get_below(limits::max_size_bytes + 1),
                        in.get_below<SiteId>(catalog.sites.size()),
                        in.get_below<ThreadId>(catalog.threads.size())};
    std::shared_ptr<Mapping>& mapping = by_serial[saved.serial];
    if (!mapping) mapping = std::make_shared<Mapping>(saved);
    mapping->live_bytes += end - start;
    pieces_[start] = {end, mapping};
  }
}

}  // namespace memlog
