// Hears the start of a run, and writes the few events that can stand in for it: see model/past.h. It hears
// those of an earlier digest as a view does, so each fold starts from the log alone.
//
// digest.cpp hears, and digest_writing.cpp writes.
#pragma once

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <span>
#include <vector>

#include "keep/book.h"
#include "views/parts/rss_account.h"

namespace memlog::keep {

class Digest final : private Listener {
 public:
  struct Settings {
    Duration log_interval;
    Duration step;  ///< Of the timeline so far.
    /// For the timeline, and again for ended processes. Each takes a few bytes.
    size_t most_entries;
  };

  Digest(const Catalog& catalog, Attributor& attributor, const Settings& settings);

  /// Throws limits::Exceeded.
  void feed(std::span<const Event> events) { heap_.feed(events, *this); }

  /// After the last event.
  Roster close(const Handover& reader);
  /// Once, after `close`. The events have the catalog's ids.
  void write(const Roster& roster, const std::function<void(const Event&)>& out);

  [[nodiscard]] bool is_empty() const { return std::ranges::none_of(lives_, &Life::has_started); }
  [[nodiscard]] std::span<const Duration> overwrite_times() const {
    return books_[index_of(MemoryKind::heap)].overwrite_times();
  }
  [[nodiscard]] Duration now() const { return now_; }
  [[nodiscard]] Duration step() const { return step_; }
  [[nodiscard]] uint64_t omitted_notes() const { return omitted_notes_; }

 private:
  class Writer;

  struct Life {
    bool has_started = false;
    bool is_watched = false;
    bool is_paused = false;
    bool is_pause_listed = false;
    uint64_t snapshot_count = 0;
  };
  /// A mark, a pause or a resumption.
  struct Note {
    Duration time;
    EventKind kind;
    ProcessId process;
    NameId name = NameId::none;
  };
  struct OpenSpans {
    std::vector<SiteId> sites;
    uint64_t instructions = 0;
  };

  void on_time(Duration now) override;
  void on_changes(MemoryKind kind, BlockChanges changes) override { book(kind).take(changes, now_); }
  void on_abandon(MemoryKind kind, const Block& block) override {
    book(kind).abandon(block, heap_.history(block.process), now_);
  }
  void on_stray_free(MemoryKind kind, ThreadId thread, StrayFree cause) override {
    book(kind).take_stray(catalog_.threads[thread].process, cause);
  }
  void on_rss(ProcessId process, uint64_t size_bytes) override;
  void on_rss_peak(ProcessId process, uint64_t size_bytes, Duration within) override {
    rss_.set_peak(process, size_bytes, within, now_);
  }
  void on_rss_watch(ProcessId process, bool on) override;
  void on_pss(ProcessId process, uint64_t round, uint64_t size_bytes) override {
    rss_.set_pss(process, round, size_bytes);
  }
  void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) override;
  void on_mark(ThreadId thread, NameId name) override;
  void on_recording(ProcessId process, bool on) override;
  void on_process_start(ProcessId process) override { life_of(process).has_started = true; }
  void on_process_end(ProcessId process) override { rss_.end(process, now_); }
  void on_thread_end(ThreadId thread) override { open_spans_.erase(thread); }
  void on_span_begin(ThreadId thread, SiteId site, uint64_t instructions) override;
  void on_span_end(ThreadId thread, uint64_t instructions) override;
  void on_past(const PastFact& fact) override;

  Book& book(MemoryKind kind) { return books_[index_of(kind)]; }
  Life& life_of(ProcessId process);
  bool has_room_for_note();
  std::array<Course*, memory_kinds.size() + 1> courses();
  /// Doubles the step until the timeline, as far as `time`, and these other entries fit.
  void coarsen(Duration time, const std::function<size_t()>& other_entries);

  const Catalog& catalog_;
  size_t most_entries_;
  LiveHeap heap_;
  Duration now_{};
  Duration step_;
  std::array<Book, memory_kinds.size()> books_;
  Course rss_course_;  ///< Its cells are the processes.
  RssAccount rss_;
  std::vector<Life> lives_;
  std::vector<bool> has_left_;
  std::vector<Note> notes_;
  uint64_t omitted_notes_ = 0;
  std::map<ThreadId, OpenSpans> open_spans_;
};

}  // namespace memlog::keep
