// What a replay tells whoever listens: frees matched to their blocks, with the query's filters applied.
#pragma once

#include <cstdint>

#include "model/catalog.h"

namespace memlog {

/// A row of the report. Ids are dense, and Selection::row_name gives the name.
enum class RowId : uint32_t {};

/// A block of the view's kind of memory: a heap block, unless the view is `mapped` or `pools`.
struct Block {
  RowId row{};
  SiteId site = SiteId::unknown;
  ThreadId thread{};  ///< The one that allocated it.
  ProcessId process{};
  uint64_t size_bytes = 0;  ///< As requested; for an unmap, the part that goes.
  /// What to add to sums: size_bytes and 1, scaled up if the block was sampled. A mapping's count is 0 in
  /// every unmap but that of its last page. No sum of `bytes` over a replay passes INT64_MAX.
  uint64_t bytes = 0;
  double count = 1;
  bool sampled = false;
};

/// A free of a block that the log never saw allocated.
enum class StrayFree : uint8_t { unmatched, inherited };

/// Hears the run from its start, so that it knows what is live and which spans are open as the window opens,
/// and hears nothing after the window closes. Kinds marked "window" are heard only inside it.
class ReplayListener {
 public:
  virtual ~ReplayListener() = default;

  /// Once, and before everything else if the query has no `from`. Never, if the window misses the run.
  virtual void on_window_open(Duration /*now*/) {}
  /// The time of the events that follow. It never decreases, and the last one heard is the window's end.
  virtual void on_time(Duration /*now*/) {}

  virtual void on_allocate(const Block& /*block*/) {}
  /// `temporary`: its thread has not allocated since.
  virtual void on_free(const Block& /*block*/, ThreadId /*freed_by*/, bool /*temporary*/) {}
  /// Its process has ended or exec'd while the run goes on: it leaves the timeline, yet was never freed.
  virtual void on_abandon(const Block& /*block*/) {}
  /// Window.
  virtual void on_stray_free(StrayFree /*kind*/) {}
  /// What an unmatched free claims to free, which only a Nit log says. It changes nothing that is live.
  virtual void on_unmatched_block(const Block& /*block*/) {}

  /// `total_bytes` is the sum over the live processes. Also heard, with 0, when a process leaves that sum.
  virtual void on_rss(ProcessId /*process*/, uint64_t /*process_bytes*/, uint64_t /*total_bytes*/) {}
  /// Window, its two ends included.
  virtual void on_mark(ThreadId /*thread*/, NameId /*name*/) {}
  virtual void on_recording(ProcessId /*process*/, bool /*on*/) {}

  virtual void on_process_start(ProcessId /*process*/) {}
  /// Only if it is known to be over. Its on_abandon calls follow, if the run goes on.
  virtual void on_process_end(ProcessId /*process*/) {}
  virtual void on_thread_end(ThreadId /*thread*/) {}

  /// The tag filter doesn't apply to spans, nor do the span globs of ProcessInfo.
  virtual void on_span_begin(ThreadId /*thread*/, SiteId /*site*/, uint64_t /*instructions*/) {}
  virtual void on_span_end(ThreadId /*thread*/, uint64_t /*instructions*/) {}
  /// Window.
  virtual void on_cpu_sample(ThreadId /*thread*/, SiteId /*site*/, Duration /*cpu_time*/) {}
};

}  // namespace memlog
