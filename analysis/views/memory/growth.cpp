#include "views/memory/growth.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <optional>

namespace memlog {
namespace {

constexpr double samples_per_axis = 48;
constexpr size_t most_samples = 192;
/// Of what all hold together: less than this share is left out of a sample.
constexpr uint64_t least_share = 8192;

/// What one row or site held at each sample, with the program's progress.
struct Course {
  std::span<const uint64_t> bytes;
  std::span<const double> positions;
  std::span<const double> allocations;

  [[nodiscard]] double gain(size_t from, size_t to) const {
    return static_cast<double>(bytes[to]) - static_cast<double>(bytes[from]);
  }

  [[nodiscard]] double bytes_at(double position) const {
    const auto next = static_cast<size_t>(std::ranges::lower_bound(positions, position) - positions.begin());
    if (next == 0 || next == bytes.size())
      return static_cast<double>(next == 0 ? bytes.front() : bytes.back());
    const double part = (position - positions[next - 1]) / (positions[next] - positions[next - 1]);
    return static_cast<double>(bytes[next - 1]) + part * gain(next - 1, next);
  }

  /// Whether it gains at about one rate, to the end of the stretch. A queue that fills up slows down.
  [[nodiscard]] bool rises_evenly(size_t from, size_t to) const {
    constexpr size_t parts = 8;
    const double mean = gain(from, to) / parts;
    const double width = (positions[to] - positions[from]) / parts;
    for (size_t i = from; i < to; ++i) {
      if (gain(i, i + 1) > 2.5 * mean) return false;
    }
    std::array<double, parts> gains{};
    for (size_t i = 0; i < parts; ++i) {
      const double start = positions[from] + static_cast<double>(i) * width;
      gains[i] = (bytes_at(start + width) - bytes_at(start)) / mean;
    }
    return std::ranges::count_if(gains, [](double share) { return share < 0.25; }) <= 1 &&
           std::ranges::max(gains) < 2.5 &&
           gains[parts - 2] + gains[parts - 1] > std::max(1.0, 0.55 * (gains[0] + gains[1]));
  }

  /// Whether it lets go of most of its gain, and the program works on: that was a phase, and no teardown.
  [[nodiscard]] bool is_given_back(size_t from, size_t top) const {
    size_t fall = top;
    while (fall + 1 < bytes.size() && gain(from, fall) > gain(from, top) / 2) ++fall;
    return positions.back() - positions[fall] > (positions[top] - positions[from]) / 4;
  }

  /// Where the steady growth that ends at `top` began. Start-up comes before it, and teardown after: frees
  /// are no work, so a cache that is emptied at exit has grown to the end.
  [[nodiscard]] std::optional<size_t> start_of_slope(size_t first, size_t top) const {
    constexpr size_t least_samples = 8;
    for (size_t from = first; from + least_samples <= top && positions[from] < 0.6 * positions[top]; ++from) {
      const bool lasts =
          allocations.back() - allocations[top] <= 0.1 * (allocations.back() - allocations[from]);
      if (lasts && rises_evenly(from, top)) return from;
    }
    return std::nullopt;
  }

  /// The same for one array, which grows by a factor each time it is full, and so at ever longer intervals.
  [[nodiscard]] std::optional<size_t> start_of_stairs(size_t first, size_t top) const {
    constexpr size_t least_stairs = 4;
    std::vector<size_t> stairs;
    for (size_t i = top; i > first && stairs.size() < least_stairs; --i) {
      if (bytes[i] == bytes[i - 1]) continue;
      if (gain(i - 1, i) < 0.4 * static_cast<double>(bytes[i - 1])) return std::nullopt;
      stairs.push_back(i);
    }
    if (stairs.size() < least_stairs) return std::nullopt;
    const auto tread = [&](size_t i) { return positions[stairs[i]] - positions[stairs[i + 1]]; };
    const bool is_steady =
        tread(0) > 1.2 * tread(1) && tread(1) > 1.2 * tread(2) && tread(0) > 0.15 * positions[top];
    const double last_work = allocations[top] - allocations[stairs[1]];
    const bool lasts = allocations.back() - allocations[top] <= 2.2 * last_work;
    return is_steady && lasts ? std::optional(stairs.back() - 1) : std::nullopt;
  }
};

uint64_t level_of(const auto& levels, uint32_t id) {
  const auto found = std::ranges::lower_bound(levels, std::pair(id, uint64_t{0}));
  return found != levels.end() && found->first == id ? found->second : 0;
}

}  // namespace

bool GrowthWatch::lies_apart(const Position& earlier, const Position& later) const {
  for (size_t axis = 0; axis < axis_count_; ++axis) {
    if (later[axis] - earlier[axis] > position_[axis] / samples_per_axis) return true;
  }
  return false;
}

void GrowthWatch::set_time(Duration now, uint64_t events) {
  if (static_cast<double>(events) != position_[1])
    position_ = {position_[0] + static_cast<double>(std::min(now - now_, step_).count()),
                 static_cast<double>(events)};
  now_ = now;
  if (!samples_.empty() && !lies_apart(samples_.back().position, position_)) return;
  samples_.push_back(sample(now, events));
  if (samples_.size() <= most_samples) return;
  std::vector<Sample> kept;
  for (Sample& next : samples_) {
    if (kept.empty() || lies_apart(kept.back().position, next.position)) kept.push_back(std::move(next));
  }
  samples_ = std::move(kept);
}

GrowthWatch::Sample GrowthWatch::sample(Duration now, uint64_t events) const {
  Sample sample{now, {position_[0], static_cast<double>(events)}};
  uint64_t all_bytes = 0;
  for (const Account& row : rows_) {
    all_bytes += row.held_bytes();
    sample.allocations += row.allocations();
  }
  const uint64_t too_few_bytes = all_bytes / least_share;
  for (uint32_t row = 0; row < rows_.size(); ++row) {
    if (rows_[row].held_bytes() > too_few_bytes) sample.rows.emplace_back(row, rows_[row].held_bytes());
  }
  const std::span<const SiteSums::Sum> sites = sites_.sums();
  for (uint32_t site = 0; site < sites.size(); ++site) {
    if (sites[site].held.now() > too_few_bytes) sample.sites.emplace_back(site, sites[site].held.now());
  }
  return sample;
}

std::vector<GrowthWatch::Grower> GrowthWatch::find(const std::vector<const Sample*>& samples,
                                                   Levels Sample::*levels, uint64_t least_bytes) const {
  std::map<uint32_t, std::vector<uint64_t>> courses;
  std::vector<std::vector<double>> positions(axis_count_);
  std::vector<double> allocations;
  for (const Sample* sample : samples) {
    for (const auto& [id, bytes] : sample->*levels) {
      if (bytes >= least_bytes) courses.try_emplace(id);
    }
    for (size_t axis = 0; axis < positions.size(); ++axis) positions[axis].push_back(sample->position[axis]);
    allocations.push_back(sample->allocations);
  }

  std::vector<Grower> growers;
  for (auto& [id, bytes] : courses) {
    for (const Sample* sample : samples) bytes.push_back(level_of(sample->*levels, id));
    const auto top = static_cast<size_t>(std::ranges::max_element(bytes) - bytes.begin());
    // A level that was left out is unknown, so no gain is measured from it.
    size_t first = top;
    while (first > 0 && bytes[first - 1] != 0) --first;
    std::optional<size_t> from;
    for (const auto start_of : {&Course::start_of_slope, &Course::start_of_stairs}) {
      for (const std::vector<double>& axis : positions) {
        if (!from) from = (Course{bytes, axis, allocations}.*start_of)(first, top);
      }
    }
    if (!from || bytes[top] - bytes[*from] < least_bytes) continue;
    if (Course{bytes, positions.front(), allocations}.is_given_back(*from, top)) continue;
    // A folded past counts its allocations, but not its events.
    const double events = axis_count_ > 1 ? positions[1][top] - positions[1][*from]
                                          : 2 * (allocations[top] - allocations[*from]);
    Grower& grower = growers.emplace_back(
        Grower{id, bytes[top] - bytes[*from], {samples[*from]->time, samples[top]->time}, events});
    if (levels != &Sample::rows) continue;
    for (const auto& [site, site_bytes] : samples[top]->sites) {
      const uint64_t before_bytes = level_of(samples[*from]->sites, site);
      if (site_bytes > before_bytes)
        grower.gains.emplace_back(static_cast<SiteId>(site), site_bytes - before_bytes);
    }
  }
  return growers;
}

GrowthWatch::Growers GrowthWatch::growers(Duration now, uint64_t events, uint64_t least_bytes) const {
  const Sample last = sample(now, events);
  std::vector<const Sample*> samples;
  samples.reserve(samples_.size() + 1);
  for (const Sample& earlier : samples_) samples.push_back(&earlier);
  samples.push_back(&last);
  return {find(samples, &Sample::rows, least_bytes), find(samples, &Sample::sites, least_bytes)};
}

}  // namespace memlog
