// Finds the rows and the sites that keep growing.
//
// A hundred or two samples of what each holds are kept, spread along two axes on which a pause takes no room:
// the time in which the program had events, and the events themselves. Each hides what the other shows: a
// slow leak after a busy start has few events, and a burst of load among hours of heartbeats has little time.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "views/parts/account.h"
#include "views/parts/site_sums.h"

namespace memlog {

class GrowthWatch {
 public:
  struct Grower {
    uint32_t id = 0;  ///< Of a row or a site.
    uint64_t bytes = 0;
    Stretch stretch;
    double events = 0;  ///< The whole program's, in that stretch.
    /// The sites that gained in that stretch, with their gains. Only for a row.
    std::vector<std::pair<SiteId, uint64_t>> gains{};
  };
  struct Growers {
    std::vector<Grower> rows;
    std::vector<Grower> sites;
  };

  /// Both outlive the watch. `step` is the most time that one time mark stands for.
  /// A folded past doesn't say when its events came, so with one only time is an axis.
  GrowthWatch(const std::vector<Account>& rows, const SiteSums& sites, Duration step, bool has_past)
      : rows_(rows), sites_(sites), step_(step), axis_count_(has_past ? 1 : 2) {}

  /// At each time mark in the window, before its events. `events` is how many there have been.
  void set_time(Duration now, uint64_t events);

  /// Those that gained at least so much.
  [[nodiscard]] Growers growers(Duration now, uint64_t events, uint64_t least_bytes) const;

 private:
  using Position = std::array<double, 2>;
  /// By id, and only those that hold a share worth the room.
  using Levels = std::vector<std::pair<uint32_t, uint64_t>>;

  struct Sample {
    Duration time{};
    Position position{};
    double allocations = 0;
    Levels rows{};
    Levels sites{};
  };

  [[nodiscard]] Sample sample(Duration now, uint64_t events) const;
  [[nodiscard]] bool lies_apart(const Position& earlier, const Position& later) const;
  [[nodiscard]] std::vector<Grower> find(const std::vector<const Sample*>& samples, Levels Sample::*levels,
                                         uint64_t least_bytes) const;

  const std::vector<Account>& rows_;
  const SiteSums& sites_;
  Duration step_;
  size_t axis_count_;
  Duration now_{};
  Position position_{};
  std::vector<Sample> samples_;
};

}  // namespace memlog
