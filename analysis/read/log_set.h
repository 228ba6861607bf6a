// The read stage: any mix of logs becomes one ordered sequence of events.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/catalog.h"
#include "model/event.h"

namespace memlog {

/// What a log of bounded size no longer has in detail.
struct PastOutline {
  Duration until{};  ///< Every event after this time is there.
  /// Of its timelines. 0 if it is mixed with other logs, whose events can't be set in order with it.
  Duration step{};
};

/// Which run a log belongs to, and when that began.
struct Origin {
  uint64_t run_id = 0;
  uint32_t creator_pid = 0;
  uint64_t start_realtime_ns = 0;  ///< 0 if the log doesn't say.
  uint64_t interval_ns = 10'000'000;
  std::optional<PastOutline> past{};
  bool has_addresses = true;
};

/// What is known of the logs before any pass.
struct LogOutline {
  std::vector<std::filesystem::path> files;
  Duration interval{};  ///< Between time marks; the widest, if the logs differ.
  uint64_t size_bytes = 0;
  Origin origin;  ///< That of the log whose run began first.
  std::optional<PastOutline> past{};
  bool has_addresses = true;  ///< No log is packed.
};

/// What a pass found besides events.
struct PassSummary {
  Duration duration{};
  bool complete = true;
  bool lost_events = false;
  bool still_running = false;
  bool heap_untraced = false;
  std::vector<std::string> warnings;
};

/// Takes each batch, with the fraction of the input read so far.
using EventSink = std::function<void(std::span<const Event> events, double fraction_read)>;

class LogSet {
 public:
  /// Each path is a log or a folder of logs. Throws Error.
  explicit LogSet(const std::vector<std::filesystem::path>& paths);
  ~LogSet();

  [[nodiscard]] const LogOutline& outline() const;
  /// Holds everything that the batches delivered so far refer to.
  [[nodiscard]] const Catalog& catalog() const;

  /// `callback` hears what fraction of the logs a pass has read.
  void on_progress(std::function<void(double)> callback);

  /// One pass from the start, calling `sink` on the caller's thread. Every pass gives the same events,
  /// even of a log that is still being written. Throws Error.
  PassSummary read(const EventSink& sink);

  /// Of the latest pass that reached its end.
  [[nodiscard]] const PassSummary& summary() const;

  /// Whether some pass has met a snapshot.
  [[nodiscard]] bool has_snapshots() const;

  /// For a sink to call: the rest of this pass may leave out allocations and frees that have addresses.
  void skim_the_rest();

  /// Whether a log has been folded since it was opened, so that it must be opened again to read more of it.
  /// If not, it stays as it is until `read_more` has looked.
  [[nodiscard]] bool is_outdated();

  /// Lets the keeper of a log use its room again. The next pass must come after `is_outdated` has said no.
  void let_go();

  /// Continues the last pass with what has been written since, and sums up the whole.
  PassSummary read_more(const EventSink& sink);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog
