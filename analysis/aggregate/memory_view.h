// The heap, mapped and pools views: every row's figures, exact to the event, in one pass.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "aggregate/account.h"
#include "aggregate/annotations.h"
#include "aggregate/charts.h"
#include "aggregate/named_callers.h"
#include "aggregate/other_peak.h"
#include "aggregate/row_details.h"
#include "aggregate/size_classes.h"
#include "replay/listener.h"
#include "replay/selection.h"

namespace memlog {

class MemoryView final : public ReplayListener {
 public:
  enum class Purpose : uint8_t {
    /// Rows and their details. It may leave the peak of `other` and the rows' timelines to a second pass.
    first_pass,
    /// The same, where there can be no second pass.
    only_pass,
    /// Accounts and timelines, with nothing ranked or named.
    sums,
  };

  /// Throws Error.
  MemoryView(Selection& selection, Purpose purpose);

  [[gnu::always_inline]] void on_allocate(const Block& block) override {
    if (index_of(block.row) >= plain_rows_ || block.process != process_) [[unlikely]] {
      prepare_allocation(Block(block));
    }
    rows_[index_of(block.row)].add(block, peak_serial_);
    other_peak_.rise(block.row, block.bytes);
    sizes_.add(block);
    named_callers_.add(block);
    process_allocations_ += block.count;
    held_bytes_ += block.bytes;
    if (held_bytes_ > high_bytes_) set_high();
    count_event();
  }

  [[gnu::always_inline]] void on_free(const Block& block, ThreadId /*freed_by*/, bool temporary) override {
    if (has_details_ || block.process != process_) [[unlikely]] {
      prepare_free(Block(block), temporary);
    }
    rows_[index_of(block.row)].remove(block, temporary, peak_serial_);
    other_peak_.fall(block.row, block.bytes);
    held_bytes_ -= block.bytes;
    count_event();
  }

  void on_window_open(Duration now) override;
  void on_time(Duration now) override;
  void on_abandon(const Block& block) override;
  void on_stray_free(StrayFree kind) override;
  void on_rss(ProcessId process, uint64_t process_bytes, uint64_t total_bytes) override;
  void on_mark(ThreadId thread, NameId name) override;
  void on_recording(ProcessId process, bool on) override;
  void on_process_start(ProcessId process) override;
  void on_process_end(ProcessId process) override;

  /// What `fill` has left for a second pass.
  struct Leftovers {
    std::vector<RowId> shown;
    bool timelines = false;
    std::vector<OtherPeak::Doubt> doubts;
  };

  /// Fills in the window, the total, the rows, the timelines, sizes, marks, pauses and RSS. Throws Error.
  Leftovers fill(Report& report);
  /// Only the timelines. `shown` are the ids of the report's first rows. Throws Error.
  void draw(std::span<const RowId> shown, Report& report);
  /// The process's allocations and peak.
  void fill_process(ProcessId id, Process& process) const;

  [[nodiscard]] uint64_t events_in_window() const { return window_start_ ? events_ : 0; }
  [[nodiscard]] uint64_t peak_bytes(RowId row) const;
  [[nodiscard]] double peak_error(RowId row) const;

 private:
  struct ProcessSum {
    uint64_t held_bytes = 0;
    double allocations = 0;
    uint64_t peak_bytes = 0;
  };

  void set_high() {
    high_bytes_ = held_bytes_;
    if (held_bytes_ > peak_bytes_) set_peak();
  }

  void set_peak() {
    peak_bytes_ = held_bytes_;
    peak_time_ = now_;
    peak_serial_ = static_cast<PeakSerial>(index_of(peak_serial_) + 1);
  }

  void count_event() {
    if (++events_ == next_checkpoint_) pass_checkpoint();
  }

  // They are given a copy, so that the caller's own block can stay in registers.
  void prepare_allocation(const Block& block);
  void prepare_free(const Block& block, bool temporary);
  void turn_to(ProcessId process);
  [[gnu::cold]] void pass_checkpoint();
  void plan_checkpoint();
  Levels take_levels();
  void fill_rows(const std::vector<Usage>& usages, Report& report, Leftovers& leftovers);

  // Sums that change together are kept apart, or the compiler joins them in vectors that stall on each other.
  uint64_t held_bytes_ = 0;
  uint64_t next_checkpoint_ = UINT64_MAX;
  uint64_t events_ = 0;
  /// Rows below this exist and have no details to keep.
  size_t plain_rows_ = 0;
  bool has_details_ = false;

  // Events come in long runs from one process, so its figures are read off the total's when its turn ends.
  ProcessId process_{};
  uint64_t turn_opening_bytes_ = 0;
  uint64_t high_bytes_ = 0;  ///< In this turn.
  double process_allocations_ = 0;

  uint64_t uncharted_high_bytes_ = 0;  ///< In the turns that have ended since the charts last heard.
  uint64_t peak_bytes_ = 0;
  PeakSerial peak_serial_{};
  Duration now_{};
  Duration peak_time_{};
  std::vector<Account> rows_;
  std::vector<ProcessSum> processes_;
  OtherPeak other_peak_;
  SizeClasses sizes_;
  NamedCallers named_callers_;

  Selection& selection_;
  Purpose purpose_;
  std::optional<Duration> window_start_;
  Charts charts_;
  Annotations annotations_;
  uint64_t unmatched_frees_ = 0;
  uint64_t inherited_frees_ = 0;
  uint64_t rss_bytes_ = 0;
  uint64_t peak_rss_bytes_ = 0;

  std::optional<RowStacks> stacks_;
  std::vector<Account> stack_accounts_;
  uint64_t sample_bytes_ = 0;
  bool is_estimate_ = false;
  std::vector<Variance> variances_;
  Variance total_variance_;
};

}  // namespace memlog
