// One pass over a run's events: a live heap, a window, and listeners that each hear what their filter keeps.
#pragma once

#include <deque>
#include <optional>
#include <span>
#include <vector>

#include "query/window.h"
#include "read/log_set.h"
#include "replay/live_heap.h"
#include "views/parts/filter.h"

namespace memlog {

class Snapshots;

class Pass final : private Listener {
 public:
  /// What a listener is told, besides time, processes, marks and RSS.
  struct Hearing {
    std::optional<MemoryKind> blocks;
    bool profile = false;
    bool survivors = false;  ///< After the window it still hears snapshots, and its filter judges blocks.
    bool churn = false;
  };

  /// What some listener needs of the live heap, at a cost to all.
  struct Needs {
    bool survivors = false;  ///< Blocks get births, and are followed to the run's end.
    bool churn = false;
  };

  /// The window is the query's. Throws Error.
  Pass(const Catalog& catalog, const Query& query, const std::optional<PastOutline>& past, Needs needs);

  /// Before the first event.
  void add(Listener& listener, Filter& filter, Hearing hearing);
  /// Between calls of `feed`.
  void remove(const Listener& listener);

  /// Before the first event, if some listener asks it about snapshots.
  void set_snapshots(Snapshots& snapshots) { snapshots_ = &snapshots; }

  /// Before the first event: the moment `peak` comes after this many.
  void set_peak(uint64_t events) { events_to_peak_ = events; }

  /// Throws Error and limits::Exceeded.
  void feed(std::span<const Event> events);
  /// Brings every listener to the end of what has been read. More events may follow. Throws Error.
  void catch_up(Duration duration);

  /// Once false, allocations and frees may be left out of the events.
  [[nodiscard]] bool needs_blocks() const { return keeps_survivors_ || !window_.is_closed(); }
  [[nodiscard]] const Window& window() const { return window_; }
  /// Why the query's moments don't fit a run that ends here, if they don't.
  [[nodiscard]] std::optional<std::string> complaint(Duration duration) const;
  [[nodiscard]] const LiveHeap& heap() const { return heap_; }

 private:
  /// A listener is told the time only when there is something else to tell it, or a log with millions of
  /// spans would cost as much for every listener as for the one that wants them.
  struct Seat {
    Listener* listener;
    Hearing hearing;
    Duration told_time{};
  };

  /// The listeners that share a filter.
  struct Audience {
    Filter* filter;
    bool has_survivors = false;
    std::vector<Seat> seats{};
    std::vector<BlockChange> kept{};
  };

  void on_time(Duration now) override;
  void on_changes(MemoryKind kind, BlockChanges changes) override;
  void on_churn(std::span<const ChurnEvent> events) override;
  void on_abandon(MemoryKind kind, const Block& block) override;
  void on_stray_free(MemoryKind kind, ThreadId thread, StrayFree cause) override;
  void on_unmatched_block(const BlockChange& claim, StrayFree cause) override;
  void on_rss(ProcessId process, uint64_t size_bytes) override;
  void on_rss_peak(ProcessId process, uint64_t size_bytes, Duration within) override;
  void on_rss_watch(ProcessId process, bool on) override;
  void on_pss(ProcessId process, uint64_t round, uint64_t size_bytes) override;
  void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) override;
  void on_mark(ThreadId thread, NameId name) override;
  void on_recording(ProcessId process, bool on) override;
  void on_process_start(ProcessId process) override;
  void on_process_end(ProcessId process) override;
  void on_thread_end(ThreadId thread) override;
  void on_span_begin(ThreadId thread, SiteId site, uint64_t instructions) override;
  void on_span_end(ThreadId thread, uint64_t instructions) override;
  void on_cpu_sample(ThreadId thread, SiteId site, Duration cpu_time) override;
  void on_past(const PastFact& fact) override;

  /// Calls `message` on the seats that `hears` picks, unless the window has closed.
  template <class Hears, class Message>
  void tell(Audience& audience, Hears hears, Message message);
  /// The same for each audience that keeps the process, and whose filter `keeps` picks.
  template <class Keeps, class Hears, class Message>
  void tell_of(ProcessId process, Keeps keeps, Hears hears, Message message);
  template <class Hears, class Message>
  void tell_of(ThreadId thread, Hears hears, Message message);

  const std::vector<Audience*>& audiences_of(ProcessId process);
  /// `inside` runs once the window has opened at the moment, or before it closes there.
  template <class Inside>
  void pass_moment(const std::string& name, Inside inside);
  void tell_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap);
  void pass_since(Duration time);
  void pass_window_end();
  void update_birth();
  [[nodiscard]] uint32_t birth_at(Duration time) const;

  const Catalog& catalog_;
  std::optional<PastOutline> past_;
  /// A past has no spans or samples, so the window of those who hear them opens after it.
  bool holds_back_profiles_ = false;
  bool keeps_survivors_;
  bool has_filters_ = false;
  Window window_;
  std::optional<Window> since_;  ///< It opens at Query::since.
  std::optional<uint64_t> events_to_peak_;
  LiveHeap heap_;
  Snapshots* snapshots_ = nullptr;
  Duration now_{};
  std::deque<Audience> audiences_;
  std::vector<std::optional<std::vector<Audience*>>> audiences_by_process_;
};

}  // namespace memlog
