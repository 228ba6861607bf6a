// What is asked of a view, and its answer.
#pragma once

#include <memory>
#include <optional>

#include "memlog/analysis/report.h"

namespace memlog {

class ViewBuilder;
struct ViewContext;

/// Throws Error.
using MakeBuilder = std::unique_ptr<ViewBuilder> (*)(const ViewContext& context);

/// A Query, and what the one who asks it will do with the answer.
struct Question {
  /// Rows that have no room for their timelines are folded into `other`.
  struct Room {
    size_t least_rows = 0;
    size_t timeline_values = 0;   ///< Rows times steps.
    size_t timeline_changes = 0;  ///< Values that differ from the one before, over all rows.
  };

  /// What a person needn't wait for.
  static constexpr uint64_t brief_replay_events = 1 << 20;

  Query query;
  /// The peak of `other` takes a second pass, over the events before the rows shown took the lead. If those
  /// are more than this, the figure is the least that the peak can be.
  uint64_t most_replayed_events = UINT64_MAX;
  /// Those of the rows take a second pass if there are very many rows.
  bool needs_timelines = true;
  /// Whether every stack must reach the catalog, even those that only come after the window.
  bool needs_whole_catalog = false;
  std::optional<Room> room{};
  /// Stands in for the builder of the query's view.
  MakeBuilder make_builder = nullptr;
  /// It may have figures, and an order of rows and stacks, that no script was written against.
  bool is_for_people = false;
  /// In the heap view. If the log has snapshots, they take a further pass.
  bool wants_findings = false;
  /// How many stacks get timelines. With any, rows and those stacks also get their figures at marks.
  size_t charted_stacks = 0;
};

struct Answer {
  Question question;
  Report report{};
};

}  // namespace memlog
