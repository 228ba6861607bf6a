#include "aggregate/other_peak.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace memlog {
namespace {

constexpr uint64_t shortest_stretch_events = 256;
/// Each stretch is this fraction of the events before it, so their number grows with the logarithm.
constexpr uint64_t stretch_divisor = 32;
/// Past either of these, a second pass is cheaper.
constexpr size_t affordable_entries = 250'000;
constexpr size_t affordable_rows = 100'000;

uint64_t less_or_zero(uint64_t a, uint64_t b) { return a - std::min(a, b); }

}  // namespace

void OtherPeak::add_row() {
  const bool is_guessed = guessed_.size() < shown_rows_;
  if (is_guessed) guessed_.push_back(static_cast<RowId>(masks_.size()));
  masks_.push_back(is_guessed ? 0 : UINT64_MAX);
}

void OtherPeak::open_window(std::span<const Account> rows, PeakSerial peak) {
  if (shown_rows_ == 0) return;
  std::vector<RowId> candidates;
  for (size_t row = 0; row < rows.size(); ++row) {
    opening_bytes_.push_back(rows[row].held_bytes());
    if (masks_[row] != 0) candidates.push_back(static_cast<RowId>(row));
  }
  guess_among(std::move(candidates), rows, peak);
  stretch_end_ = shortest_stretch_events;
}

/// The candidates are rows that aren't guessed now; those that are compete too.
void OtherPeak::guess_among(std::vector<RowId> candidates, std::span<const Account> rows, PeakSerial peak) {
  for (const RowId row : guessed_) {
    masks_[index_of(row)] = UINT64_MAX;
    held_bytes_ += rows[index_of(row)].held_bytes();
  }
  candidates.insert(candidates.end(), guessed_.begin(), guessed_.end());
  std::vector<std::pair<Usage, RowId>> contest;
  contest.reserve(candidates.size());
  for (const RowId row : candidates) contest.emplace_back(rows[index_of(row)].usage(peak), row);
  std::ranges::nth_element(contest, contest.begin() + std::ssize(guessed_),
                           [&](const auto& a, const auto& b) { return outranks(a.first, b.first, sort_); });
  for (size_t i = 0; i < guessed_.size(); ++i) {
    guessed_[i] = contest[i].second;
    masks_[index_of(guessed_[i])] = 0;
    held_bytes_ -= rows[index_of(guessed_[i])].held_bytes();
  }
  high_bytes_ = held_bytes_;
}

void OtherPeak::end_stretch(std::span<Account> rows, PeakSerial peak, uint64_t events) {
  if (stored_entries_ > affordable_entries || rows.size() > affordable_rows) stretch_end_ = UINT64_MAX;
  if (stretch_end_ == UINT64_MAX) return;
  Stretch stretch{events, high_bytes_, guessed_, {}};
  std::vector<RowId> candidates;
  for (size_t index = 0; index < rows.size(); ++index) {
    Account& row = rows[index];
    if (row.low_bytes() == row.high_bytes()) continue;
    stretch.moves.push_back({static_cast<RowId>(index), row.low_bytes(), row.high_bytes(), row.held_bytes()});
    row.restart_range();
    if (masks_[index] != 0) candidates.push_back(static_cast<RowId>(index));
  }
  stretch.moves.shrink_to_fit();
  stored_entries_ += 1 + stretch.guessed.size() + stretch.moves.size();
  stretches_.push_back(std::move(stretch));
  guess_among(std::move(candidates), rows, peak);
  stretch_end_ = events + std::max(shortest_stretch_events, events / stretch_divisor);
}

OtherPeak::Answer OtherPeak::answer(std::span<const RowId> shown) const {
  std::vector<bool> is_shown(masks_.size());
  for (const RowId row : shown) is_shown[index_of(row)] = true;
  std::vector<Range> ranges(masks_.size());
  uint64_t other_bytes = 0;
  for (size_t row = 0; row < opening_bytes_.size(); ++row) {
    ranges[row] = {{}, opening_bytes_[row], opening_bytes_[row], opening_bytes_[row]};
    if (!is_shown[row]) other_bytes += opening_bytes_[row];
  }

  Answer answer{other_bytes, {}};
  for (const Stretch& stretch : stretches_) {
    // By ranges alone: all of its rows at their highest at once, or any one while the rest are lowest.
    uint64_t all_high = other_bytes;
    uint64_t all_low = other_bytes;
    uint64_t widest = 0;
    for (const Range& move : stretch.moves) {
      const uint64_t first_bytes = std::exchange(ranges[index_of(move.row)], move).last_bytes;
      if (is_shown[index_of(move.row)]) continue;
      all_high += move.high_bytes - first_bytes;
      all_low -= first_bytes - move.low_bytes;
      other_bytes += move.last_bytes - first_bytes;
      widest = std::max(widest, move.high_bytes - move.low_bytes);
    }

    // By the guess: plus the rows guessed and not shown, less those shown and not guessed.
    Range wrongly_in;
    Range wrongly_out;
    for (const RowId row : shown) {
      wrongly_out.low_bytes += ranges[index_of(row)].low_bytes;
      wrongly_out.high_bytes += ranges[index_of(row)].high_bytes;
    }
    for (const RowId row : stretch.guessed) {
      const Range& range = ranges[index_of(row)];
      if (is_shown[index_of(row)]) {
        wrongly_out.low_bytes -= range.low_bytes;
        wrongly_out.high_bytes -= range.high_bytes;
      } else {
        wrongly_in.low_bytes += range.low_bytes;
        wrongly_in.high_bytes += range.high_bytes;
      }
    }
    const uint64_t by_guess = stretch.high_bytes + wrongly_in.high_bytes - wrongly_out.low_bytes;
    answer.doubts.push_back({std::min(all_high, by_guess), stretch.end_events});
    answer.at_least_bytes =
        std::max({answer.at_least_bytes, other_bytes, all_low + widest,
                  less_or_zero(stretch.high_bytes + wrongly_in.low_bytes, wrongly_out.high_bytes)});
    for (const Range& move : stretch.moves) {
      ranges[index_of(move.row)] = {move.row, move.last_bytes, move.last_bytes, move.last_bytes};
    }
  }

  std::erase_if(answer.doubts,
                [&](const Doubt& doubt) { return doubt.at_most_bytes <= answer.at_least_bytes; });
  if (stretch_end_ == UINT64_MAX) answer.doubts.emplace_back();
  return answer;
}

}  // namespace memlog
