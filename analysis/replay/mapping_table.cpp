#include "replay/mapping_table.h"

#include <algorithm>
#include <iterator>
#include <unordered_set>

namespace memlog {
namespace {

uint64_t saturating_sum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

}  // namespace

uint64_t MappingTable::insert(uint64_t address, uint64_t size_bytes, uint32_t origin) {
  pieces_[address] = {address + size_bytes,
                      std::make_shared<Mapping>(Mapping{++last_serial_, size_bytes, origin, size_bytes})};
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

void MappingTable::for_each(const Visitor& visit) const {
  std::unordered_set<const Mapping*> seen;
  for (const auto& [start, piece] : pieces_) {
    if (seen.insert(piece.mapping.get()).second) visit(*piece.mapping, piece.mapping->live_bytes);
  }
}

}  // namespace memlog
