// The horizontal axis of the text and SVG charts: time, or the events of a run too short for that.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "memlog/analysis/report.h"

namespace memlog {

class ChartAxis {
 public:
  struct Tick {
    double position;  ///< From 0 to 1, as all positions are.
    std::string label;
  };

  explicit ChartAxis(const Report& report) : report_(report) {}

  [[nodiscard]] bool along_events() const { return !report_.total.event_timeline.empty(); }
  [[nodiscard]] size_t steps() const { return values(report_.total).size(); }
  [[nodiscard]] std::span<const uint64_t> values(const Row& row) const {
    return along_events() ? row.event_timeline : row.timeline;
  }
  /// The highest total in each step where that is above both of the step's ends, and 0 in the others.
  [[nodiscard]] std::vector<uint64_t> spikes() const;

  /// Of the moment at `time`, which `events` events came before.
  [[nodiscard]] double position(Duration time, uint64_t events) const;
  [[nodiscard]] bool covers(Duration time) const { return time >= report_.from && time <= report_.to; }

  /// At round numbers, and no more than `most`, which must be at least 1.
  [[nodiscard]] std::vector<Tick> ticks(int most) const;

 private:
  [[nodiscard]] double start() const;
  [[nodiscard]] double length() const;

  const Report& report_;
};

/// The least of 1, 2, 5, 10, 20, 50... that reaches `least`.
double round_step(double least);

}  // namespace memlog
