// Follows a log's processes through a pass. process_tracker.cpp has what each is and when it starts,
// process_ends.cpp how and when it ends, and process_rss.cpp its resident memory.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "format/records.h"
#include "read/event_writer.h"
#include "read/findings.h"
#include "read/trace/tracked_process.h"

namespace memlog {

class ProcessTracker {
 public:
  using Process = TrackedProcess;

  ProcessTracker(const ChunkIndex& index, EventWriter& out) : index_(index), out_(out) {}

  /// The reference stays valid.
  Process& process(uint32_t serial);
  ProcessId id_of(Process& process);
  ThreadId thread(Process& process, uint64_t serial);
  /// Writes process_start, unless that has been done.
  void start(Process& process, ThreadId thread);
  /// To call as each of its streams runs out. Writes process_end if it is over and that was the last.
  void end_if_over(Process& process);

  /// The launcher's times count only if it tells something new. Otherwise every run would last a little
  /// longer than its last process, and end with an empty heap.
  void reach_time(const Process& writer, uint64_t time_ns) {
    if (writer.serial != format::watcher_process) return out_.advance_time(time_ns);
    watcher_time_ns_ = time_ns;
  }

  void apply(Process& process, const format::Process& record);
  void apply(Process& process, const format::Profiling& record);
  void apply(Process& process, const format::LinkedAllocator& record);
  void apply(Process& process, const format::Exec& record);
  void apply(Process& process, const format::ExecFailed& record);
  void apply(Process& process, const format::Spawn& record);
  void apply(Process& process, const format::Untraced& record);
  void apply(Process& process, const format::Notice& record);

  void apply(Process& process, const format::Exit& record);
  void apply(Process& process, const format::TracingEnded& record);
  void apply(Process& process, const format::ChildKilled& record);
  void apply(Process& process, const format::ChildEnded& record);
  void apply(Process& process, const format::Shell& record);
  void apply(Process& process, const format::ShellEnded& record);
  void apply(Process& process, const format::Gone& record);
  void apply(Process& process, const format::DiesWithParent& record);
  void apply(Process& process, const format::WatchedEnd& record);

  void apply(Process& process, ThreadId thread, const format::Rss& record);
  void apply(Process& process, const format::WatchedRss& record);
  void apply(Process& process, const format::WatchedPss& record);
  void apply(Process& process, const format::Watching& record);

  [[nodiscard]] size_t count() const {
    return processes_.size() - processes_.count(format::watcher_process) + dropped_count_;
  }
  void summarize(Findings& findings) const;

 private:
  friend class Handover;

  void set_ending(Process& process, Ending ending);
  /// Null unless it has described itself.
  Process* with_serial(uint64_t serial);
  /// The latest that `asker` would know by this pid, in any log of the run.
  Process* with_pid(const Process& asker, uint64_t pid);
  void enter_in_directory(Process& process);
  void succeed(Process& earlier, Process& later);
  void join_family(Process& process);

  void note_wait(Process& parent, Process* child, uint64_t wait_status, uint64_t children_peak_bytes);
  void set_status(Process& process, uint64_t wait_status);
  void note_death(Process& process, Process::Death death);
  void write_ends(Process& process);
  void summarize_end(const Process& process, Findings& findings) const;

  void write_rss(Process& process, ThreadId thread, uint64_t size_bytes);
  void write_peak(Process& process, uint64_t kernel_peak_bytes);
  void take_accounted_peak(Process& process, uint64_t peak_bytes);
  void stop_watching();

  const ChunkIndex& index_;
  EventWriter& out_;
  std::map<uint32_t, Process> processes_;
  struct ChildProgram {
    uint32_t pid_namespace;
    std::string path;
    uint64_t time_ns;
  };
  /// The programs that children were given to run, by pid.
  std::multimap<uint32_t, ChildProgram> child_programs_;
  std::vector<Findings::Sighted> sighted_;
  /// The codes, by process serial and text.
  std::map<std::pair<uint32_t, std::string>, uint64_t> notices_;
  std::set<uint32_t> watched_;  ///< Serials. Some may have ended.
  uint64_t watcher_time_ns_ = 0;
  uint64_t watched_until_ns_ = 0;  ///< On the pass's clock, as far as the launcher has vouched.
  // What a folded past has only counted.
  uint64_t dropped_count_ = 0;
  uint64_t unnamed_untraced_ = 0;
};

}  // namespace memlog
