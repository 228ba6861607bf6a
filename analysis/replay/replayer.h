// Matches frees to blocks and applies a query's filters and window. The path of a heap event is here, so that
// it inlines into one loop with its listener; replayer.cpp has every other event.
#pragma once

#include <algorithm>
#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/event.h"
#include "replay/block_table.h"
#include "replay/listener.h"
#include "replay/mapping_table.h"
#include "replay/origins.h"
#include "replay/selection.h"
#include "replay/tag_balances.h"
#include "replay/window.h"

namespace memlog {

enum class MemoryKind : uint8_t { heap, pools, mapped };

/// What a replay learns besides what its listener hears.
struct ReplayFindings {
  bool has_pools = false;
  bool has_spans = false;
  bool has_cpu_samples = false;
  /// Allocations, of the view's kind and in the window, at an address that was still live.
  uint64_t reused_addresses = 0;
};

struct Lifetime {
  Duration start{};
  std::optional<Duration> end;
};

class Replayer {
 public:
  /// With `finds_survivors`, blocks are followed to the end of the run, for `for_each_survivor`, and get no
  /// rows until then.
  explicit Replayer(Selection& selection, bool finds_survivors = false);

  /// Takes the next batch. Each call must have the same listener. Throws Error.
  template <class Listener>
  void feed(std::span<const Event> events, Listener& listener) {
    start_batch(listener);
    const Event* const end = events.data() + events.size();
    for (const Event* event = events.data(); event != end;) {
      if (is_routine_ && is_plain(*event)) {
        event = feed_plain(event, end, listener);
      } else if (is_routine_ && event->kind == EventKind::allocate_by_tag) {
        allocate_by_tag(*event++, listener);
      } else {
        handle(*event++, listener);
      }
    }
  }

  /// Brings the clock to the end of what has been read. More batches may follow.
  void catch_up(Duration duration, ReplayListener& listener);

  [[nodiscard]] const Window& window() const { return window_; }
  [[nodiscard]] const ReplayFindings& findings() const { return findings_; }
  [[nodiscard]] const Lifetime& lifetime(ProcessId process) const {
    return processes_[index_of(process)].life;
  }
  [[nodiscard]] MemoryKind viewed_kind() const { return viewed_; }
  /// In the window, for a kind that the listener doesn't hear.
  [[nodiscard]] uint64_t peak_bytes(MemoryKind kind) const { return kinds_[index_of(kind)].peak_bytes; }

  /// Visits the heap blocks that the process never freed and that are no younger than the window's end.
  void for_each_survivor(ProcessId process, const std::function<void(const Block&, uint32_t birth)>& visit);

 private:
  static constexpr size_t kind_count = 3;

  struct Kind {
    Origins origins;
    uint64_t held_bytes = 0;
    uint64_t peak_bytes = 0;
  };

  struct ProcessState {
    ProcessId id{};
    uint64_t sample_bytes = 0;
    std::array<BlockTable, 2> blocks;  ///< Of the heap and of pools.
    MappingTable mappings;
    Lifetime life;
    uint64_t rss_bytes = 0;
    uint32_t pauses = 0;
  };

  /// A thread's latest allocation of one kind, which is temporary if it is freed while it is the latest.
  struct Latest {
    uint64_t key = 0;  ///< Its address; a mapping's serial; the size of a block that has no address.
    uint32_t pauses = UINT32_MAX;  ///< Its process's count: during a pause, allocations go unseen.
    uint32_t origin = 0;           ///< Only for a block that has no address.
  };

  struct ThreadState {
    ProcessState* process = nullptr;
    std::array<Latest, kind_count> latest{};
    bool remaps_known_memory = false;
  };

  /// Nearly every event is plain: a heap event that the listener hears, whose block needs no weight and
  /// whose row is its origin's. The functions below skip those questions when told that it is.
  [[nodiscard]] bool is_plain(const Event& event) const {
    return (event.kind == EventKind::allocate || event.kind == EventKind::free) &&
           viewed_ == MemoryKind::heap && !rows_by_size_ &&
           threads_[index_of(event.thread)].process->sample_bytes == 0;
  }

  /// Takes one process's plain events, and returns the first other one.
  template <class Listener>
  const Event* feed_plain(const Event* event, const Event* end, Listener& listener) {
    constexpr std::ptrdiff_t lookahead = 12;
    ProcessState& process = *threads_[index_of(event->thread)].process;
    const BlockTable& table = process.blocks[index_of(MemoryKind::heap)];
    const Event* const prefetch_end =
        table.outgrows_cache() && end - event > lookahead ? end - lookahead : event;
    for (; event != end; ++event) {
      if (event < prefetch_end) table.prefetch(event[lookahead].address);
      if (event->kind != EventKind::allocate && event->kind != EventKind::free) break;
      ThreadState& thread = threads_[index_of(event->thread)];
      if (thread.process != &process) break;
      if (event->kind == EventKind::allocate) {
        allocate<MemoryKind::heap, true>(*event, thread, listener);
      } else {
        release<MemoryKind::heap, true>(*event, process, listener);
      }
    }
    return event;
  }

  template <MemoryKind kind, bool plain = false, class Listener>
  [[gnu::always_inline]] void allocate(const Event& event, ThreadState& thread, Listener& listener) {
    ProcessState& process = *thread.process;
    Origins& origins = kinds_[index_of(kind)].origins;
    const uint32_t id = origins.id_of(event.site, event.thread);
    if (!process.blocks[index_of(kind)].insert(event.address, event.value, id, birth_)) [[unlikely]] {
      replace(kind, event, id, listener);
    }
    thread.latest[index_of(kind)].key = event.address;
    thread.latest[index_of(kind)].pauses = process.pauses;
    const BlockOrigin& origin = origins[id];
    if (origin.kept)
      tell_allocation<plain>(kind, block_of<plain>(kind, process, origin, event.value), listener);
  }

  template <MemoryKind kind, bool plain = false, class Listener>
  [[gnu::always_inline]] void release(const Event& event, ProcessState& process, Listener& listener) {
    const LiveBlock live = process.blocks[index_of(kind)].erase(event.address);
    if (!live.exists()) [[unlikely]] {
      return stray_free(kind, event, listener);
    }
    const BlockOrigin& origin = kinds_[index_of(kind)].origins[live.origin];
    if (!origin.kept) return;
    const Block block = block_of<plain>(kind, process, origin, live.size_bytes);
    // Sampling hides a thread's next allocation.
    const bool temporary = !block.sampled && is_latest(kind, origin.thread, process, event.address);
    tell_free<plain>(kind, block, event.thread, temporary, listener);
  }

  template <class Listener>
  void allocate_by_tag(const Event& event, Listener& listener) {
    ThreadState& thread = threads_[index_of(event.thread)];
    Origins& origins = kinds_[index_of(MemoryKind::heap)].origins;
    const uint32_t id = origins.id_of(event.site, event.thread);
    thread.latest[index_of(MemoryKind::heap)] = {event.value, thread.process->pauses, id};
    if (!origins[id].kept) return;
    tell_allocation(MemoryKind::heap, block_of(MemoryKind::heap, *thread.process, origins[id], event.value),
                    listener);
    tag_balances_.add(thread.process->id, id, event.value, birth_);
  }

  template <bool plain = false>
  [[gnu::always_inline]] Block block_of(MemoryKind kind, const ProcessState& process,
                                        const BlockOrigin& origin, uint64_t size_bytes) {
    Block block{origin.row, origin.site, origin.thread, process.id, size_bytes, size_bytes};
    if (plain) return block;
    if (rows_by_size_ && kind == viewed_) block.row = selection_.row_of_size(size_bytes);
    if (kind == MemoryKind::heap && process.sample_bytes != 0) {
      const Weight weight = weight_of(size_bytes, process.sample_bytes);
      block.bytes = weight.bytes;
      block.count = weight.count;
      block.sampled = true;
    }
    return block;
  }

  /// Without branches, as the answer is hard to predict.
  [[nodiscard]] bool is_latest(MemoryKind kind, ThreadId thread, const ProcessState& process,
                               uint64_t key) const {
    const Latest& latest = threads_[index_of(thread)].latest[index_of(kind)];
    return ((latest.key ^ key) | (latest.pauses ^ process.pauses)) == 0;
  }

  template <bool plain = false, class Listener>
  [[gnu::always_inline]] void tell_allocation(MemoryKind kind, const Block& block, Listener& listener) {
    // Every sum of bytes is bounded by this one, so no other needs a check.
    if (block.bytes > unspent_bytes_) refuse_size();
    unspent_bytes_ -= block.bytes;
    if (plain || kind == viewed_) return listener.on_allocate(block);
    Kind& unheard = kinds_[index_of(kind)];
    unheard.held_bytes += block.bytes;
    if (window_.is_open()) unheard.peak_bytes = std::max(unheard.peak_bytes, unheard.held_bytes);
  }

  template <bool plain = false, class Listener>
  [[gnu::always_inline]] void tell_free(MemoryKind kind, const Block& block, ThreadId freed_by,
                                        bool temporary, Listener& listener) {
    if (plain || kind == viewed_) return listener.on_free(block, freed_by, temporary);
    kinds_[index_of(kind)].held_bytes -= block.bytes;
  }

  struct Weight {
    uint64_t bytes;
    double count;
  };
  static Weight weight_of(uint64_t size_bytes, uint64_t sample_bytes);
  [[noreturn]] void refuse_size() const;

  void start_batch(ReplayListener& listener);
  void handle(const Event& event, ReplayListener& listener);
  void handle_memory(const Event& event, ReplayListener& listener);
  void handle_process(const Event& event, ReplayListener& listener);
  void handle_profile(const Event& event, ReplayListener& listener);

  void replace(MemoryKind kind, const Event& event, uint32_t origin_id, ReplayListener& listener);
  void stray_free(MemoryKind kind, const Event& event, ReplayListener& listener);
  void free_by_tag(const Event& event, ReplayListener& listener);
  void map(const Event& event, ReplayListener& listener);
  void unmap(const Event& event, ReplayListener& listener);

  void advance_clock(Duration now, ReplayListener& listener);
  void pass_window_end(ReplayListener& listener);
  void mark(const Event& event, ReplayListener& listener);
  void set_rss(ProcessState& process, uint64_t size_bytes, ReplayListener& listener);
  void depart(ReplayListener& listener);
  void for_each_block(MemoryKind kind, const ProcessState& process,
                      const std::function<void(const Block&, uint32_t birth)>& visit);
  void update_derived_state();

  Selection& selection_;
  MemoryKind viewed_;
  bool finds_survivors_;
  bool rows_by_size_;
  /// The listener is to hear the next event, and nothing has to be done first.
  bool is_routine_ = false;
  uint32_t birth_ = 0;
  uint64_t unspent_bytes_ = INT64_MAX;
  std::array<Kind, kind_count> kinds_;
  std::vector<ThreadState> threads_;
  std::deque<ProcessState> processes_;
  TagBalances tag_balances_;
  Window window_;
  Duration now_{};
  uint64_t rss_bytes_ = 0;
  /// It has ended, and its blocks leave the timeline as soon as the run is seen to go on.
  ProcessState* departing_ = nullptr;
  ReplayListener deaf_;
  ReplayFindings findings_;
};

}  // namespace memlog
