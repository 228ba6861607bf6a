#include "views/memory/leaders.h"

#include <utility>

namespace memlog {

void Leaders::rank(std::span<const Account> rows, PeakSerial peak, uint64_t events) {
  // Seldom enough that ranking costs next to nothing for each event.
  next_ranking_ = events + std::max<uint64_t>(events / 32, 64 * rows.size());
  std::vector<Usage> usages;
  usages.reserve(rows.size());
  for (const Account& row : rows) usages.push_back(row.usage(peak));
  std::vector<RowId> leaders = rank_rows(usages, index_, query_).shown;
  std::ranges::sort(leaders);
  if (leaders == leaders_) return;

  leaders_ = std::move(leaders);
  lead_taken_at_ = events;
  last_mask_ = rows.size();
  masks_.assign(last_mask_ + 1, UINT64_MAX);
  for (const RowId row : leaders_) masks_[index_of(row)] = 0;
  rest_ = {};
  for (size_t row = 0; row < rows.size(); ++row) rest_.held_bytes += rows[row].held_bytes() & masks_[row];
  rest_.high_bytes = rest_.held_bytes;
}

LatePeak Leaders::peak_without(std::vector<RowId> shown) const {
  std::ranges::sort(shown);
  return shown == leaders_ ? LatePeak{lead_taken_at_, rest_.high_bytes} : LatePeak{};
}

}  // namespace memlog
