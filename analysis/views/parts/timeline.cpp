#include "views/parts/timeline.h"

#include <algorithm>

namespace memlog {

void Timeline::record_change(size_t series, uint64_t value) {
  if (series >= latest_.size()) {
    latest_.resize(series + 1);
    points_.resize(series + 1);
    if (value == 0) return;
  }
  latest_[series] = value;
  std::vector<Point>& points = points_[series];
  const uint64_t step = peaks_.size() - 1;
  if (points.empty() || points.back().step != step) {
    points.push_back({step, value});
    ++stored_points_;
  }
  points.back().value = value;
}

void Timeline::record_peak(uint64_t value) { peaks_.back() = std::max(peaks_.back(), value); }

void Timeline::record_peak_at(uint64_t position, uint64_t value) {
  uint64_t& peak = peaks_[std::min<uint64_t>(position / step_size_, peaks_.size() - 1)];
  peak = std::max(peak, value);
}

void Timeline::widen(uint64_t position, uint64_t max_steps) {
  while (steps_up_to(position) > std::max<uint64_t>(max_steps, 1)) double_step();
}

void Timeline::double_step() {
  step_size_ *= 2;
  for (std::vector<Point>& points : points_) {
    size_t kept = 0;
    for (const Point point : points) {
      if (kept > 0 && points[kept - 1].step == point.step / 2) --kept;
      points[kept++] = {point.step / 2, point.value};
    }
    stored_points_ -= points.size() - kept;
    points.resize(kept);
  }
  for (size_t step = 0; step < peaks_.size(); ++step) {
    peaks_[step / 2] = step % 2 == 0 ? peaks_[step] : std::max(peaks_[step / 2], peaks_[step]);
  }
  peaks_.resize((peaks_.size() + 1) / 2);
  step_end_ = peaks_.size() * step_size_;
}

void Timeline::move_to(uint64_t position, uint64_t total) {
  peaks_.resize(position / step_size_ + 1, total);
  step_end_ = peaks_.size() * step_size_;
}

void Timeline::keep_up_with(const Timeline& model) {
  while (step_size_ < model.step_size_) double_step();
  peaks_.resize(model.peaks_.size());
}

void Timeline::drop_from(size_t series) {
  for (; points_.size() > series; points_.pop_back()) stored_points_ -= points_.back().size();
  latest_.resize(points_.size());
}

std::vector<uint64_t> Timeline::values(size_t series, uint64_t position) const {
  std::vector<uint64_t> values;
  const uint64_t steps = steps_up_to(position);
  values.reserve(steps);
  uint64_t value = 0;
  if (series < points_.size()) {
    for (const Point& point : points_[series]) {
      values.resize(std::min(point.step, steps - 1), value);
      value = point.value;
    }
  }
  values.resize(steps, value);
  return values;
}

std::vector<uint64_t> Timeline::peaks(uint64_t position) const {
  std::vector<uint64_t> peaks = peaks_;
  const uint64_t steps = steps_up_to(position);
  if (peaks.size() > steps) peaks[steps - 1] = std::max(peaks[steps - 1], peaks.back());
  peaks.resize(steps);
  return peaks;
}

}  // namespace memlog
