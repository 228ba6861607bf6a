// Stops a pass over a trace in the middle, so that another can go on from there without the chunks before.
// Whatever the reader's classes remember from one record to the next must be listed here: handover.cpp has
// the streams, and process_handover.cpp the processes.
#pragma once

#include <map>
#include <set>

#include "read/trace/checkpoint.h"
#include "read/trace/stream_merge.h"

namespace memlog {

class Handover {
 public:
  /// The merge has stopped, and its log counts as live.
  explicit Handover(StreamMerge& merge);

  /// Whether nothing more will be heard of a process that ended at this time.
  [[nodiscard]] bool is_over(ProcessId process, Duration end) const;
  /// The last program that the process went on to run.
  [[nodiscard]] ProcessId latest_of(ProcessId process) const {
    return processes_.at(process)->latest().id.value_or(process);
  }
  /// Whether the thread may have more events.
  [[nodiscard]] bool uses(ThreadId thread) const { return threads_.contains(thread); }

  /// If the merge has stopped within a snapshot, which can't be saved: a limit that stops it before that.
  [[nodiscard]] std::optional<uint64_t> open_snapshot() const;

  [[nodiscard]] CheckpointHead head() const;
  /// The merge can't go on after this, other than to fill the catalog. `processes` are in the new numbers.
  void save(Saver& out, const Renumbering& numbers, const Table<ProcessId, ProcessInfo>& processes);
  /// Before `take_in_streams`. Throws packed::Unreadable.
  static void resume(StreamMerge& merge, Loader& in);

 private:
  using Sets = std::vector<std::shared_ptr<DefinedStacks>>;

  /// Whether it is gone, and all its records have been read.
  [[nodiscard]] bool is_retired(const TrackedProcess& process) const;

  template <class Archive>
  static void carry_streams(Archive& archive, StreamMerge& merge, const std::set<uint32_t>& retired);
  template <class Archive>
  static void carry_reader(Archive& archive, StreamReader& reader, const Sets& sets);
  template <class Archive>
  static void carry_definitions(Archive& archive, Definitions& definitions, const Sets& sets);
  template <class Archive, class Value, class CarryValue>
  static void carry_table(Archive& archive, DefinitionTable<Value>& table, CarryValue carry_value);

  template <class Archive>
  static void carry_scripts(Archive& archive, TracePass& pass, const std::set<uint32_t>& retired,
                            const std::set<uint32_t>& dropped);
  template <class Archive>
  static void carry_perf_maps(Archive& archive, PerfMaps& maps, const std::set<uint32_t>& gone);

  /// Leaves one of each lot that is merged, and returns the serials of the others.
  std::set<uint32_t> merge_processes(const Renumbering& numbers,
                                     const Table<ProcessId, ProcessInfo>& processes);
  void forget_old_children();
  static void save_processes(Saver& out, ProcessTracker& tracker, const std::set<uint32_t>& dropped);
  static void load_processes(Loader& in, ProcessTracker& tracker);
  template <class Archive>
  static void carry_processes(Archive& archive, ProcessTracker& tracker, const std::set<uint32_t>& dropped);

  StreamMerge& merge_;
  std::map<ProcessId, TrackedProcess*> processes_;
  std::set<uint32_t> retired_;  ///< Serials.
  std::set<ThreadId> threads_;
};

}  // namespace memlog
