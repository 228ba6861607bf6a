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
    if (index_of(block.row) >= row_count_) [[unlikely]]
      add_rows_through(block.row);
    if (has_details_) [[unlikely]]
      add_details(block);
    rows_[index_of(block.row)].add(block, peak_serial_);
    other_peak_.rise(block.row, block.bytes);
    sizes_.add(block.size_bytes, block.count, block.bytes);

    ProcessSum& process = processes_[index_of(block.process)];
    process.allocations += block.count;
    process.held_bytes += block.bytes;
    process.peak_bytes = std::max(process.peak_bytes, process.held_bytes);

    held_bytes_ += block.bytes;
    high_bytes_ = std::max(high_bytes_, held_bytes_);
    if (held_bytes_ > peak_bytes_) set_peak();
    count_event();
  }

  [[gnu::always_inline]] void on_free(const Block& block, ThreadId /*freed_by*/, bool temporary) override {
    if (has_details_) [[unlikely]]
      remove_details(block, temporary);
    rows_[index_of(block.row)].remove(block, temporary, peak_serial_);
    release(block);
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
    /// The peak of `other` may be higher within this many events of the window's start.
    uint64_t doubtful_events = 0;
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

  void release(const Block& block) {
    other_peak_.fall(block.row, block.bytes);
    processes_[index_of(block.process)].held_bytes -= block.bytes;
    held_bytes_ -= block.bytes;
  }

  void set_peak() {
    peak_bytes_ = held_bytes_;
    peak_time_ = now_;
    peak_serial_ = static_cast<PeakSerial>(index_of(peak_serial_) + 1);
  }

  void count_event() {
    if (++events_ == next_checkpoint_) [[unlikely]]
      pass_checkpoint();
  }

  void add_rows_through(RowId row);
  // By value, so that the caller's block can stay in registers.
  void add_details(Block block);
  void remove_details(Block block, bool temporary);
  void pass_checkpoint();
  void plan_checkpoint();
  Levels take_levels();
  void fill_rows(const std::vector<Usage>& usages, Report& report, Leftovers& leftovers);

  uint64_t held_bytes_ = 0;
  uint64_t events_ = 0;
  uint64_t high_bytes_ = 0;
  uint64_t next_checkpoint_ = UINT64_MAX;
  uint64_t peak_bytes_ = 0;
  size_t row_count_ = 0;
  PeakSerial peak_serial_{};
  Duration now_{};
  bool has_details_ = false;
  Duration peak_time_{};
  std::vector<Account> rows_;
  std::vector<ProcessSum> processes_;
  OtherPeak other_peak_;
  SizeClasses sizes_;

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
  std::vector<Variance> variances_;
  Variance total_variance_;
};

}  // namespace memlog
