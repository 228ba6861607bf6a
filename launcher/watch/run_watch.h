// The watcher's work: finding the run's logs and processes, reading their RSS in turn, and hearing of their
// ends.
#pragma once

#include <chrono>
#include <deque>
#include <set>
#include <unordered_map>
#include <utility>
#include <vector>

#include "launcher/run_logs.h"
#include "launcher/supervisor.h"
#include "launcher/watch/descendants.h"
#include "launcher/watch/watched_log.h"

namespace memlog::launcher {

class RunWatch {
 public:
  RunWatch(const RunLogs& logs, pid_t command);

  void run_until_readable(int descriptor);
  /// Logs the command's end, if it is known, and that the watch is over.
  void finish(const std::optional<Ended>& command);

 private:
  using Clock = std::chrono::steady_clock;
  enum class Key : uint64_t { stop = 0 };

  struct Log {
    std::unique_ptr<WatchedLog> file;
    std::map<NamespacedPid, Key> by_pid{};
    std::unordered_map<uint32_t, Key> by_noted_serial{};
  };
  struct Process {
    Log* log;
    Arrival arrival;  ///< Of its latest program.
    ProcessHandle handle;
    Descriptor own_tmp{};  ///< Of one in a container.
    std::optional<Residence> logged{};
    std::optional<format::Footprint> footprint{};  ///< Unless it has been logged.
    bool has_ended = false;
    std::optional<uint64_t> logged_pss_bytes{};
    uint64_t others_share_bytes = 0;  ///< RSS less PSS, when that was last read.
  };
  /// One reading of each process's PSS, which may take several ticks.
  struct PssRound {
    uint64_t number = 0;
    std::vector<Key> unread;
    std::vector<std::pair<Key, uint64_t>> readings;
    bool has_forks = false;
    Clock::duration cost{};
    Clock::time_point next_start{};
  };

  /// Work whose cost grows with the run is put off until it has had no more than its share of the time.
  class Pace {
   public:
    explicit Pace(Clock::duration least_wait = {}) : least_wait_(least_wait) {}
    template <class Work>
    void allow(Work work);

   private:
    Clock::duration least_wait_;
    Clock::time_point next_{};
  };

  static Clock::duration cpu_time();

  void tick();
  void find_logs();
  void find_processes();
  void log_untraced();
  void take_footprints(Log& log);
  void add(Log& log, const Arrival& arrival);
  void remove(Key key);
  static void keep_perf_map(Process& process);
  void read_in_turn(std::deque<Key>& queue, Clock::duration budget);
  /// Returns whether the reading has changed.
  bool read_rss(Process& process);
  // These three are in pss_rounds.cpp.
  void read_pss(Clock::duration budget);
  std::optional<uint64_t> pss_of(Process& process) const;
  void log_pss();
  /// Returns whether the descriptor of run_until_readable is ready.
  bool hear_ends(Clock::duration patience);
  void note_end(Key key, bool was_waited_for);
  [[nodiscard]] bool is_command(const Process& process) const;

  const RunLogs& places_;
  pid_t command_;
  Descriptor events_;
  ProcessFinder finder_;
  Descendants descendants_;
  uint64_t run_id_ = 0;
  std::set<std::string> paths_;
  std::vector<std::unique_ptr<Log>> logs_;  ///< The first is the command's.
  std::unordered_map<Key, Process> processes_;
  uint64_t key_count_ = 0;
  // Those whose RSS changed at the last reading, and the others. A key may outlast its process.
  std::deque<Key> busy_;
  std::deque<Key> idle_;
  Clock::duration period_ = std::chrono::milliseconds(1);
  Clock::time_point next_heartbeat_ = Clock::now() + std::chrono::seconds(1);
  PssRound pss_;
  Pace log_search_;
  Pace process_search_;
  Pace descendant_search_{std::chrono::milliseconds(10)};
};

}  // namespace memlog::launcher
