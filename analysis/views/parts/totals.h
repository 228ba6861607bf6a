// What every view says of the whole, for one kind of memory: sums, sites, sizes, processes, marks and
// pauses. Questions with the same filters share one.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "views/parts/annotations.h"
#include "views/parts/charts.h"
#include "views/parts/past_ceilings.h"
#include "views/parts/rss_account.h"
#include "views/parts/site_sums.h"
#include "views/parts/size_classes.h"
#include "views/parts/variance.h"
#include "views/view.h"

namespace memlog {

class Totals final : public Listener {
 public:
  /// Throws Error.
  Totals(const ViewContext& context, MemoryKind kind);

  /// Before the first event, if `describe_memory` will be called.
  void keep_account() { account_.emplace(); }

  void on_window_open(Duration now) override;
  void on_time(Duration now) override { charts_.set_time(now); }
  void on_changes(MemoryKind kind, BlockChanges changes) override;
  void on_abandon(MemoryKind kind, const Block& block) override;
  void on_stray_free(MemoryKind kind, ThreadId thread, StrayFree cause) override;
  void on_unmatched_block(const BlockChange& claim, StrayFree cause) override {
    on_stray_free(kind_, claim.by, cause);
  }
  void on_rss(ProcessId process, uint64_t size_bytes) override;
  void on_rss_peak(ProcessId process, uint64_t size_bytes, Duration within) override {
    rss_.set_peak(process, size_bytes, within, charts_.now());
  }
  void on_rss_watch(ProcessId process, bool on) override { rss_.set_watched(process, on, charts_.now()); }
  void on_pss(ProcessId process, uint64_t round, uint64_t size_bytes) override {
    rss_.set_pss(process, round, size_bytes);
  }
  void on_mark(ThreadId thread, NameId name) override { annotations_.mark(thread, name, instant()); }
  void on_recording(ProcessId process, bool on) override;
  void on_process_start(ProcessId process) override;
  void on_process_end(ProcessId process) override;
  void on_past(const PastFact& fact) override;

  /// What no view changes: the window, stray frees, what is known of RSS, marks and pauses.
  void describe_run(Report& report) const;
  /// The process's allocations and peaks.
  void describe_process(ProcessId id, Process& process) const;
  /// Report::total with its timelines, and the sizes, for a view that has no rows of memory. Throws Error.
  void describe_memory(Report& report);
  /// Only the steps of time, the count of events and the timeline of RSS. Returns how many steps. Throws
  /// Error.
  size_t describe_steps(Report& report);

  [[nodiscard]] const SiteSums& sites() const { return sites_; }
  /// For HeldBytes::at.
  [[nodiscard]] PeakSerial peak() const { return peak_; }
  /// In the window.
  [[nodiscard]] uint64_t events() const { return charts_.events(); }
  [[nodiscard]] std::vector<SizeClass> sizes() const { return sizes_.classes(); }
  /// Nothing unless sampling makes the figures estimates.
  [[nodiscard]] std::optional<SamplingError> error() const;
  [[nodiscard]] uint64_t peak_bytes() const { return charts_.window_start() ? charts_.peak_bytes() : 0; }
  [[nodiscard]] bool peak_is_least() const { return ceilings_.may_exceed(0, peak_bytes()); }
  /// These two are of the process's end, or of the window's.
  [[nodiscard]] uint64_t last_bytes_of(ProcessId process) const;
  [[nodiscard]] std::optional<uint64_t> last_rss_bytes_of(ProcessId process) const {
    return rss_.last_bytes_of(process, charts_.now());
  }
  /// Allocations at an address that was still live.
  [[nodiscard]] uint64_t overwrites() const { return charts_.window_start() ? overwrites_ : 0; }

 private:
  struct ProcessSum {
    uint64_t held_bytes = 0;
    uint64_t peak_bytes = 0;
    double allocations = 0;
  };

  [[nodiscard]] Instant instant() const { return {charts_.now(), charts_.events()}; }
  [[nodiscard]] bool is_estimate() const { return sample_bytes_ != 0 && kind_ == MemoryKind::heap; }
  ProcessSum& sum_of(ProcessId process);
  SiteSums::Sum& sum_of(SiteId site) { return sites_.all(catalog_.sites.size())[index_of(site)]; }
  template <bool is_estimate>
  Swing add(BlockChanges changes, Swing swing);
  void add_variance(BlockChanges changes, uint64_t held_bytes);

  const Catalog& catalog_;
  MemoryKind kind_;
  bool has_all_processes_;
  Charts charts_;
  Annotations annotations_;
  RssAccount rss_;
  SizeClasses sizes_;
  SiteSums sites_;
  PeakSerial peak_{};
  std::vector<ProcessSum> processes_;
  std::map<ProcessId, uint64_t> ending_bytes_;

  std::optional<Account> account_;
  uint64_t overwrites_ = 0;
  uint64_t unmatched_frees_ = 0;
  uint64_t inherited_frees_ = 0;
  uint64_t sample_bytes_ = 0;
  bool was_paused_ = false;
  Variance variance_;
  PastCeilings ceilings_;  ///< The total's, and then each process's.
};

}  // namespace memlog
