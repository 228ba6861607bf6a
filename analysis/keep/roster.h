// Which processes and threads a folded past still tells apart. A service may start millions of each, so the
// ended ones, but for the latest and the largest, are merged with those like them.
#pragma once

#include <vector>

#include "read/trace/handover.h"
#include "replay/live_heap.h"

namespace memlog::keep {

class Roster {
 public:
  struct Weight {
    size_t entries = 0;  ///< What it takes to describe the process.
    uint64_t peak_bytes = 0;
    bool has_left = false;  ///< It has ended, and its blocks are gone from the heap.
  };

  /// `most_entries` is for all the ended processes that are told apart.
  Roster(const Catalog& catalog, const LiveHeap& heap, const Handover& reader,
         const std::vector<Weight>& weights, size_t most_entries);

  // In the catalog's ids.
  [[nodiscard]] ProcessId first_like(ProcessId process) const { return first_likes_[index_of(process)]; }
  [[nodiscard]] bool is_merged(ProcessId process) const {
    return processes_[numbers_.processes[index_of(process)]].merged_count != 0;
  }
  [[nodiscard]] ThreadId any_thread_of(ProcessId process) const { return any_threads_[index_of(process)]; }

  [[nodiscard]] const Renumbering& numbers() const { return numbers_; }
  /// In the new ids.
  [[nodiscard]] const Table<ProcessId, ProcessInfo>& processes() const { return processes_; }
  [[nodiscard]] const Table<ThreadId, ThreadInfo>& threads() const { return threads_; }

 private:
  void number_processes(const Catalog& catalog, const std::vector<bool>& is_merged);
  void number_threads(const Catalog& catalog, const Handover& reader);

  Renumbering numbers_;
  std::vector<ProcessId> first_likes_;
  std::vector<ThreadId> any_threads_;
  Table<ProcessId, ProcessInfo> processes_;
  Table<ThreadId, ThreadInfo> threads_;
};

}  // namespace memlog::keep
