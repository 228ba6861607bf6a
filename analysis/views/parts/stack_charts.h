// The timelines of stacks, and the figures of rows and stacks at marks, by which the page follows any window
// to its stacks. Stacks are too many to look at in every step, so only those that changed are recorded.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "views/parts/account.h"
#include "views/parts/timeline.h"

namespace memlog {

class StackCharts {
 public:
  enum class Axis : uint8_t { time, events, marks };

  /// `stacks` outlives the charts, and may grow.
  StackCharts(const std::vector<Account>& stacks, uint64_t first_step_ns)
      : stacks_(stacks), timelines_{Timeline(first_step_ns), Timeline(1), Timeline(1)} {}

  void touch(uint32_t stack) {
    if (stack >= unrecorded_.size() || unrecorded_[stack] != all_axes) note_change(stack);
  }

  /// For the step that `model` is in.
  void record(Axis axis, const Timeline& model);
  void record_mark(std::span<const Account> rows, uint64_t total_bytes);

  /// The positions are the ends of the two axes, whose steps must be final and recorded.
  void draw_stack(uint32_t index, uint64_t elapsed_ns, uint64_t events, const Report& report,
                  StackUsage& stack) const;
  /// `shown` are the ids of the report's first rows.
  void draw_marks(std::span<const RowId> shown, Report& report) const;

 private:
  static constexpr uint8_t all_axes = 0b111;

  void note_change(uint32_t stack);
  void record_changes(Axis axis);
  [[nodiscard]] bool has_marks() const;

  const std::vector<Account>& stacks_;
  std::array<Timeline, 3> timelines_;  ///< By axis.
  std::array<std::vector<uint32_t>, 3> changed_;
  std::vector<uint8_t> unrecorded_;  ///< By stack, a bit for each axis.
  Timeline rows_at_marks_{1};        ///< The total, and then each row.
  uint64_t marks_ = 0;
  bool has_given_up_ = false;
};

}  // namespace memlog
