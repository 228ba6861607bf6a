// What is known of RSS within a window, and what isn't: the peaks, and the stretches that nobody read.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "model/catalog.h"
#include "views/parts/rss_sum.h"

namespace memlog {

struct PastFact;

/// Its members follow those of Listener.
class RssAccount {
 public:
  /// `interval` is how often a process that is making calls reads its own RSS.
  RssAccount(const Catalog& catalog, Duration interval) : catalog_(catalog), interval_(interval) {}

  void open_window(Duration now);
  void set_size(ProcessId process, uint64_t size_bytes, Duration now);
  void set_peak(ProcessId process, uint64_t size_bytes, Duration within, Duration now);
  void set_pss(ProcessId process, uint64_t round, uint64_t size_bytes);
  void set_watched(ProcessId process, bool on, Duration now);
  void end(ProcessId process, Duration now);

  /// Only once the window has opened, and the report has its times.
  void describe_run(Report& report) const;
  [[nodiscard]] uint64_t peak_bytes_of(ProcessId process) const;
  /// At its end, or at the window's, which is `now`. Nothing if it was not read then.
  [[nodiscard]] std::optional<uint64_t> last_bytes_of(ProcessId process, Duration now) const;

  // These two are in rss_past.cpp.
  void describe_past(Duration now, const std::function<void(const PastFact&)>& sink) const;
  void take_past(const PastFact& fact, bool has_all_processes);

 private:
  struct Readings {
    uint64_t size_bytes = 0;
    uint64_t peak_bytes = 0;
    std::optional<Duration> known_at;  ///< Nothing before its first reading, and after its end.
    bool is_watched = false;
    bool has_ended = false;
    bool is_in_window = false;
    bool may_hide_peak = false;  ///< It went unread, and the kernel's peak hasn't been read since.
    bool has_kernel_peak = false;
    std::optional<uint64_t> ending_bytes;
    uint64_t others_share_bytes = 0;  ///< RSS less PSS, when that was last read.
  };

  Readings& readings_of(ProcessId process);
  [[nodiscard]] bool is_stale(const Readings& readings, Duration now) const;
  /// Notes the stretch since the last reading, if it was long.
  void catch_up(Readings& readings, Duration now);
  void add_unknown(Stretch stretch);
  /// Rounds of PSS are far apart, but the whole is never less than one process has had to itself.
  void raise_pss(const Readings& readings, uint64_t rss_bytes);

  const Catalog& catalog_;
  Duration interval_;
  std::optional<Duration> window_start_;
  std::vector<Readings> processes_;
  RssSum sum_;
  uint64_t peak_bytes_ = 0;
  bool is_peak_partial_ = false;
  bool was_watched_ = false;
  bool lacks_pss_ = false;
  uint64_t pss_round_ = 0;
  uint64_t round_pss_bytes_ = 0;
  uint64_t peak_pss_bytes_ = 0;
  std::vector<Stretch> unknown_;
  Duration joined_within_{};  ///< Grows, so that a run of weeks has no more stretches than a chart can show.
};

}  // namespace memlog
