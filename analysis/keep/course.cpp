#include "keep/course.h"

#include <algorithm>
#include <utility>

#include "model/catalog.h"

namespace memlog::keep {

template <class LevelOf>
void Course::add_state(Duration time, uint64_t total_bytes, LevelOf level_of) {
  State state{time, total_bytes, {}};
  for (const CellId id : changed_) {
    Cell& cell = cells_[index_of(id)];
    const Level level = level_of(cell);
    if (std::exchange(cell.stated_bytes, level.bytes) != level.bytes) state.entries.push_back({id, level});
  }
  entry_count_ += state.entries.size();
  if (!state.entries.empty()) states_.push_back(std::move(state));
}

void Course::end_step(Duration now) {
  add_state(high_.peak_time, high_.peak_bytes,
            [&](const Cell& cell) { return cell.at_high.of(high_, cell.now); });
  add_state(now, high_.held_bytes, [](const Cell& cell) { return cell.now; });
  for (const CellId id : changed_) cells_[index_of(id)].is_listed = false;
  changed_.clear();
  peak_bytes_ = std::max(peak_bytes_, high_.peak_bytes);
  high_.set_peak(now);
}

void Course::thin(Duration step) {
  Course thinned;
  thinned.cells_.resize(cells_.size());
  for (auto state = states_.begin(); state != states_.end(); ++state) {
    for (const auto& [cell, level] : std::exchange(state->entries, {})) {
      const Level& before = thinned.level(cell);
      thinned.change(cell, {level.bytes - before.bytes, level.variance - before.variance});
    }
    thinned.note_state(state->time);
    if (state + 1 == states_.end() || state[1].time / step != state->time / step)
      thinned.end_step(state->time);
  }
  states_ = std::move(thinned.states_);
  entry_count_ = thinned.entry_count_;
}

}  // namespace memlog::keep
