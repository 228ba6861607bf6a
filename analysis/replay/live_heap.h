// What is live at each moment of a run, in every process: heap blocks, pool objects and mappings. It matches
// frees to blocks, and knows of no query.
//
// live_heap.cpp has time and processes, live_blocks.cpp the events of memory, and live_past.cpp those of a
// folded past.
#pragma once

#include <array>
#include <deque>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "model/event.h"
#include "replay/block_table.h"
#include "replay/churn_watch.h"
#include "replay/listener.h"
#include "replay/mapping_table.h"
#include "replay/past_fact.h"
#include "replay/tag_balances.h"

namespace memlog {

struct HeapOptions {
  bool keeps_ended_heaps = false;  ///< For `for_each_block`: what a process that has gone never freed.
  bool matches_sizes = false;      ///< See TagBalances.
  bool watches_churn = false;      ///< For Listener::on_churn.
};

/// What has been seen of a process, besides its blocks.
struct ProcessHistory {
  Duration start{};
  std::optional<Duration> end;
  bool allocates_by_tag = false;
  bool frees_by_tag = false;
};

/// Which kinds of event have been seen.
struct RunContents {
  bool pools = false;
  bool spans = false;
  bool cpu_samples = false;
};

class LiveHeap {
 public:
  explicit LiveHeap(const Catalog& catalog, HeapOptions options = {}) : catalog_(catalog), options_(options) {
    if (options.watches_churn) churn_.emplace(catalog);
  }
  LiveHeap(const LiveHeap&) = delete;
  LiveHeap& operator=(const LiveHeap&) = delete;

  /// Takes the next events. Throws limits::Exceeded, and whatever the listener does.
  void feed(std::span<const Event> events, Listener& listener);

  /// Blocks allocated from now on remember this number. While it stays 0, they take no room for it.
  void set_birth(uint32_t birth) {
    birth_ = birth;
    is_plain_ &= birth == 0;
  }
  /// From now on events of memory are skipped, and only time and processes are followed.
  void ignore_blocks() { follows_blocks_ = false; }
  /// The same for the heap and the pools of one process, which must have started.
  void ignore_blocks_of(ProcessId process) { processes_[index_of(process)].is_ignored = true; }

  /// In no particular order. The address is 0 if the log has none.
  using BlockVisitor = std::function<void(uint64_t address, const Block& block)>;
  void for_each_block(ProcessId process, MemoryKind kind, const BlockVisitor& visit) const;
  /// Those of its heap that have addresses.
  [[nodiscard]] size_t count_blocks(ProcessId process) const;
  void for_each_mapped_range(ProcessId process, const MappingTable::RangeVisitor& visit) const;

  [[nodiscard]] ProcessHistory history(ProcessId process) const;
  [[nodiscard]] const RunContents& contents() const { return contents_; }

  /// With `keeps_ended_heaps`: the past::Remnants of a process that ended in a folded past.
  [[nodiscard]] std::span<const PastFact> remnants_of(ProcessId process) const;
  /// Whether the block at this address would be temporary if it were freed now.
  [[nodiscard]] bool is_latest(MemoryKind kind, ThreadId thread, uint64_t key) const;
  /// Whether it has ended, and nothing has happened since, so that its blocks are still here.
  [[nodiscard]] bool is_departing(ProcessId process) const {
    return departing_ != nullptr && departing_->id == process;
  }
  /// The facts that give a new heap the same mappings.
  void describe_mappings(const PastFactSink& sink) const;

 private:
  struct ProcessState {
    ProcessId id{};
    uint32_t pauses = 0;
    uint64_t sample_bytes = 0;
    std::array<BlockTable, 2> blocks{};  ///< Of the heap and of pools.
    MappingTable mappings{};
    TagBalances balances;
    ProcessHistory history{};
    bool is_ignored = false;
    uint64_t rss_bytes = 0;
    std::vector<PastFact> remnants{};
  };

  /// A thread's latest allocation of one kind, which is temporary if it is freed while it is the latest.
  struct Latest {
    uint64_t key = 0;  ///< Its address; a mapping's serial; the size of a block that has no address.
    uint32_t pauses = UINT32_MAX;   ///< Its process's count: during a pause, allocations go unseen.
    SiteId site = SiteId::unknown;  ///< Only for a block that has no address.
  };

  struct ThreadState {
    ProcessState* process = nullptr;
    std::array<Latest, memory_kinds.size()> latest{};
    std::optional<Backing> next_backing{};  ///< What a share or a remap_from has said of the next mapping.
  };

  /// Enough to make the listeners' calls rare, and few enough to stay in the first cache.
  static constexpr size_t most_changes = 256;

  void take_in_catalog();
  /// Each of these three takes a run of events, and returns the first that it has left.
  const Event* take(const Event* event, const Event* end, Listener& listener);
  template <MemoryKind kind, bool is_plain = false>
  const Event* take_blocks(const Event* event, const Event* end, Listener& listener);
  const Event* take_tags(const Event* event, const Event* end, Listener& listener);
  void take_mapping(const Event& event, Listener& listener);
  void take_past(const Event& event, Listener& listener);
  void take_other(const Event& event, Listener& listener);

  void watch_churn(const Event* events, BlockChanges changes, Listener& listener);
  BlockChange overwrite(MemoryKind kind, const Event& event);
  void note_latest(BlockChange& free, MemoryKind kind, uint64_t key, const ProcessState& process) const;
  void tell_mapped(const Mapping& added, Listener& listener);
  void tell_unmapped(const Mapping& mapping, uint64_t gone_bytes, ThreadId thread, Listener& listener);
  void tell(MemoryKind kind, std::span<BlockChange> changes, uint64_t allocated_bytes, Listener& listener);
  [[nodiscard]] StrayFree cause_of_stray(MemoryKind kind, ThreadId thread) const;
  void spend(uint64_t bytes);
  void depart(Listener& listener);

  const Catalog& catalog_;
  HeapOptions options_;
  bool follows_blocks_ = true;
  bool has_samples_ = false;
  /// There has been one process, with no births and no sampling. So the fields of `changes_` that tell of
  /// those still have their first values.
  bool is_plain_ = true;
  uint32_t birth_ = 0;
  uint64_t unspent_bytes_ = INT64_MAX;
  Duration now_{};
  std::vector<ThreadState> threads_;
  std::deque<ProcessState> processes_;
  /// It has ended, and its blocks are abandoned as soon as the run is seen to go on.
  ProcessState* departing_ = nullptr;
  RunContents contents_;
  std::optional<ChurnWatch> churn_;
  PastFactReader past_reader_;
  std::vector<BlockChange> changes_ =
      std::vector<BlockChange>(2 * most_changes);  // Each may overwrite a block.
};

}  // namespace memlog
