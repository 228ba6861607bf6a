// Follows a log's processes through a pass: what each is, when it starts, and how and when it ends.
#pragma once

#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "format/records.h"
#include "read/event_writer.h"
#include "read/findings.h"
#include "read/trace/chunk_index.h"

namespace memlog {

class ProcessTracker {
 public:
  struct Process {
    uint32_t serial = 0;
    std::optional<ProcessId> id;
    ProcessInfo info;
    ThreadId first_thread{};
    size_t unread_streams = 0;
    bool is_described = false;
    bool has_started = false;
    bool has_exited = false;
    bool is_dead = false;  ///< A later process has its pid, or its parent has seen it killed.
    bool has_ended = false;
    std::vector<std::string> execs;  ///< The paths of its own execs that haven't failed.
  };

  ProcessTracker(const ChunkIndex& index, EventWriter& out) : index_(index), out_(out) {}

  /// The reference stays valid.
  Process& process(uint32_t serial);
  ProcessId id_of(Process& process);
  ThreadId thread(Process& process, uint64_t serial);
  /// Writes process_start, unless that has been done.
  void start(Process& process, ThreadId thread);
  /// Writes process_end if the process is over and all its streams have been read.
  void end_if_over(Process& process);

  void apply(Process& process, const format::Process& record);
  void apply(Process& process, const format::Profiling& record);
  void apply(Process& process, const format::Exit& record);
  void apply(Process& process, const format::Exec& record);
  void apply(Process& process, const format::ExecFailed& record);
  void apply(Process& process, const format::Spawn& record);
  void apply(Process& process, const format::ChildKilled& record);
  void apply(Process& process, const format::Notice& record);

  [[nodiscard]] size_t count() const { return processes_.size(); }
  void summarize(Findings& findings) const;

 private:
  void set_ending(Process& process, Ending ending);

  const ChunkIndex& index_;
  EventWriter& out_;
  std::map<uint32_t, Process> processes_;
  std::unordered_map<uint32_t, Process*> latest_by_pid_;
  /// The programs that children were given to run, by pid.
  std::multimap<uint32_t, std::string> child_programs_;
  /// The codes, by process serial and text.
  std::map<std::pair<uint32_t, std::string>, uint64_t> notices_;
};

}  // namespace memlog
