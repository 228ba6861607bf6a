// What the live heap tells of a run: its events, with frees matched to their blocks.
#pragma once

#include <cstdint>
#include <memory>

#include "replay/block.h"

namespace memlog {

class LiveHeap;
struct PastFact;

/// A free of a block that the log never saw allocated.
enum class StrayFree : uint8_t {
  unmatched,
  inherited,  ///< In a forked process.
  expected,   ///< Sampling and pauses hide allocations and not their frees.
};

/// A view's listener hears the same through a Pass, which applies a query's filters and window. It hears the
/// run from its start, so that it knows what is live and which spans are open as the window opens, and
/// nothing after the window closes. Kinds marked "window" are heard only inside it.
class Listener {
 public:
  virtual ~Listener() = default;

  /// From a Pass alone. Once, and first of all if the query has no `from`. Never, if the window misses the
  /// run.
  virtual void on_window_open(Duration /*now*/) {}
  /// The time of what follows. It never decreases, and the last one heard is the window's end.
  virtual void on_time(Duration /*now*/) {}

  virtual void on_changes(MemoryKind /*kind*/, BlockChanges /*changes*/) {}
  /// Window. It follows the changes that it is about, and only if the heap watches for it.
  virtual void on_churn(std::span<const ChurnEvent> /*events*/) {}
  /// Its process has ended or exec'd while the run goes on: it leaves the timeline, yet was never freed.
  virtual void on_abandon(MemoryKind /*kind*/, const Block& /*block*/) {}
  /// Window.
  virtual void on_stray_free(MemoryKind /*kind*/, ThreadId /*thread*/, StrayFree /*cause*/) {}
  /// In its place in a Nit log, which says what it claims to free, and before the window too.
  virtual void on_unmatched_block(const BlockChange& /*claim*/, StrayFree /*cause*/) {}

  /// Also heard, with 0, when a process has gone.
  virtual void on_rss(ProcessId /*process*/, uint64_t /*size_bytes*/) {}
  /// The kernel's peak, reached `within` this time before now; 0 if no reading was lower. It may be heard
  /// after the process's end.
  virtual void on_rss_peak(ProcessId /*process*/, uint64_t /*size_bytes*/, Duration /*within*/) {}
  /// Whether every change of the process's RSS is heard from now on.
  virtual void on_rss_watch(ProcessId /*process*/, bool /*on*/) {}
  /// The readings of one round, of all processes, add up.
  virtual void on_pss(ProcessId /*process*/, uint64_t /*round*/, uint64_t /*size_bytes*/) {}
  /// `heap` is as it was when the process's memory was read: see replay/snapshot_parts.h.
  virtual void on_snapshot(const std::shared_ptr<const HeapSnapshot>& /*snapshot*/,
                           const LiveHeap& /*heap*/) {}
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

  /// What a log of bounded size has in place of its old events: see replay/past_fact.h. To a listener that
  /// ignores these, the blocks that outlived those events were all allocated where the detail begins.
  virtual void on_past(const PastFact& /*fact*/) {}
};

}  // namespace memlog
