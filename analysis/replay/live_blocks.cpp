// The live heap's events of memory.
#include <algorithm>
#include <cmath>
#include <utility>

#include "read/limits.h"
#include "replay/live_heap.h"

namespace memlog {
namespace {

using Action = BlockChange::Action;

Block block_of(const LiveBlock& live, ProcessId process) {
  return {live.size_bytes, live.size_bytes, 1, live.site, live.thread, process, live.birth};
}

Block block_of(const Mapping& mapping, uint64_t bytes, ProcessId process) {
  return {mapping.size_bytes, bytes, 1, mapping.site, mapping.thread, process, mapping.birth};
}

template <bool is_plain>
[[gnu::always_inline]] inline void describe(BlockChange& change, const LiveBlock& live, ProcessId process,
                                            Action action, ThreadId by) {
  if (is_plain) {
    change.size_bytes = change.bytes = live.size_bytes;
    change.site = live.site;
    change.thread = live.thread;
    change.sampled = change.was_latest = change.temporary = false;
    change.action = action;
    change.by = by;
  } else {
    change = {block_of(live, process), action, false, false, by};
  }
}

/// A sampled block stands for the inverse of its chance of being sampled, so every sum is right on average.
void weigh(Block& block, uint64_t sample_bytes) {
  if (sample_bytes == 0) return;
  block.sampled = true;
  const double gaps =
      static_cast<double>(std::max<uint64_t>(block.size_bytes, 1)) / static_cast<double>(sample_bytes);
  block.count = -1 / std::expm1(-gaps);
  if (block.count == 1) return;
  const double bytes = std::round(static_cast<double>(block.size_bytes) * block.count);
  block.bytes = bytes < 0x1p63 ? static_cast<uint64_t>(bytes) : UINT64_MAX;
}

}  // namespace

/// Without branches, as the answer is hard to predict.
[[gnu::always_inline]] inline void LiveHeap::note_latest(BlockChange& free, MemoryKind kind, uint64_t key,
                                                         const ProcessState& process) const {
  const Latest& latest = threads_[index_of(free.thread)].latest[index_of(kind)];
  free.was_latest = latest.key == key;
  free.temporary = ((latest.key ^ key) | (latest.pauses ^ process.pauses)) == 0;
}

template <MemoryKind kind, bool is_plain>
const Event* LiveHeap::take_blocks(const Event* event, const Event* end, Listener& listener) {
  constexpr EventKind allocate = kind == MemoryKind::heap ? EventKind::allocate : EventKind::pool_allocate;
  constexpr EventKind free = kind == MemoryKind::heap ? EventKind::free : EventKind::pool_free;
  constexpr std::ptrdiff_t lookahead = 12;
  const Event* const prefetch_end = end - event > lookahead ? end - lookahead : event;
  end = event + std::min<std::ptrdiff_t>(end - event, most_changes);

  BlockChange* change = changes_.data();
  ThreadState* const threads = threads_.data();
  const Event* const first = event;
  uint64_t allocated_bytes = 0;
  bool is_stray = false;
  while (event != end && !is_stray && (event->kind == allocate || event->kind == free)) {
    ProcessState& process = *threads[index_of(event->thread)].process;
    BlockTable& table = process.blocks[index_of(kind)];
    if (process.is_ignored) {
      if (kind == MemoryKind::pools && event->kind == allocate) contents_.pools = true;
      ++event;
      continue;
    }
    const Event* const table_prefetch_end = table.outgrows_cache() ? prefetch_end : event;
    for (; event != end; ++event) {
      const ThreadId by = event->thread;
      ThreadState& thread = threads[index_of(by)];
      if (!is_plain && thread.process != &process) break;
      if (event < table_prefetch_end) table.prefetch(event[lookahead].address);
      const BlockTable::Place place = table.find(event->address);
      if (event->kind == allocate) {
        const LiveBlock live{event->value, event->site, by, is_plain ? 0 : birth_};
        if (!table.insert(place, live)) [[unlikely]]
          *change++ = overwrite(kind, *event);
        thread.latest[index_of(kind)].key = place.address;
        thread.latest[index_of(kind)].pauses = process.pauses;
        allocated_bytes += live.size_bytes;
        describe<is_plain>(*change++, live, process.id, Action::allocate, by);
        if (kind == MemoryKind::pools) contents_.pools = true;
      } else if (LiveBlock live; event->kind == free && table.erase(place, live)) {
        describe<is_plain>(*change, live, process.id, Action::free, by);
        note_latest(*change++, kind, place.address, process);
      } else {
        is_stray = event->kind == free;
        break;
      }
    }
  }
  tell(kind, {changes_.data(), change}, allocated_bytes, listener);
  if (kind == MemoryKind::heap && churn_) watch_churn(first, {changes_.data(), change}, listener);
  if (!is_stray) return event;
  listener.on_stray_free(kind, event->thread, cause_of_stray(kind, event->thread));
  return event + 1;
}
template const Event* LiveHeap::take_blocks<MemoryKind::heap>(const Event*, const Event*, Listener&);
template const Event* LiveHeap::take_blocks<MemoryKind::heap, true>(const Event*, const Event*, Listener&);
template const Event* LiveHeap::take_blocks<MemoryKind::pools>(const Event*, const Event*, Listener&);

/// `events` are those that the changes came of, among any of processes that are ignored.
void LiveHeap::watch_churn(const Event* events, BlockChanges changes, Listener& listener) {
  for (const BlockChange& change : changes) {
    if (change.action == Action::overwrite) continue;
    while (threads_[index_of(events->thread)].process->is_ignored) ++events;
    churn_->take(events++->address, change);
  }
  churn_->tell(listener);
}

/// The old block is gone, though the log doesn't say when: a pool was reset, or its free was lost.
BlockChange LiveHeap::overwrite(MemoryKind kind, const Event& event) {
  ProcessState& process = *threads_[index_of(event.thread)].process;
  BlockTable& table = process.blocks[index_of(kind)];
  LiveBlock old;
  table.erase(table.find(event.address), old);
  table.insert(table.find(event.address), {event.value, event.site, event.thread, birth_});
  BlockChange change{block_of(old, process.id), Action::overwrite, false, false, event.thread};
  note_latest(change, kind, event.address, process);
  change.temporary = false;
  return change;
}

const Event* LiveHeap::take_tags(const Event* event, const Event* end, Listener& listener) {
  constexpr MemoryKind kind = MemoryKind::heap;
  const ThreadId by = event->thread;
  ProcessState& process = *threads_[index_of(by)].process;
  Latest& latest = threads_[index_of(by)].latest[index_of(kind)];
  end = event + std::min<std::ptrdiff_t>(end - event, most_changes);

  BlockChange* change = changes_.data();
  uint64_t allocated_bytes = 0;
  bool is_stray = false;
  for (; event != end && !is_stray && event->thread == by; ++event) {
    const bool frees = event->kind == EventKind::free_by_tag;
    if (!frees && event->kind != EventKind::allocate_by_tag) break;
    (frees ? process.history.frees_by_tag : process.history.allocates_by_tag) = true;
    if (!follows_blocks_) continue;
    *change = {block_of({event->value, event->site, by, birth_}, process.id),
               frees ? Action::free : Action::allocate, false, false, by};
    if (!frees) {
      process.balances.add(*change++);
      latest = {event->value, process.pauses, event->site};
      allocated_bytes += event->value;
    } else if (process.balances.remove(*change)) {
      if (latest.site == event->site) note_latest(*change, kind, event->value, process);
      if (change++->temporary) latest = {};
    } else {
      is_stray = true;
    }
  }
  tell(kind, {changes_.data(), change}, allocated_bytes, listener);
  if (is_stray) {
    weigh(*change, process.sample_bytes);
    listener.on_unmatched_block(*change, cause_of_stray(kind, by));
  }
  return event;
}

void LiveHeap::take_mapping(const Event& event, Listener& listener) {
  ThreadState& thread = threads_[index_of(event.thread)];
  MappingTable& table = thread.process->mappings;
  const AddressSpan pages =
      span_of(event.address, event.value, std::max(catalog_.processes[thread.process->id].page_bytes, 1U));
  const auto removed = [&](const Mapping& mapping, uint64_t gone_bytes) {
    tell_unmapped(mapping, gone_bytes, event.thread, listener);
  };
  const Mapping origin{.site = event.site, .thread = event.thread, .birth = birth_};
  switch (event.kind) {
    case EventKind::share: thread.next_backing = Backing{event.address, event.value}; return;
    case EventKind::commit: return tell_mapped(table.commit(pages, origin), listener);
    case EventKind::decommit: return table.decommit(pages, removed);
    case EventKind::detach: return table.detach(event.address, removed);
    case EventKind::remap_from: thread.next_backing = table.backing_at(event.address); [[fallthrough]];
    case EventKind::unmap: return table.erase(pages, removed);
    default: break;
  }
  table.erase(pages, removed);
  std::optional<Backing> backing = std::exchange(thread.next_backing, std::nullopt);
  if (event.kind != EventKind::remap_to) {
    backing = backing.value_or(Backing{});
    backing->is_reserved = event.kind == EventKind::reserve;
  }
  if (backing) tell_mapped(table.insert(span_of(event.address, event.value), *backing, origin), listener);
}

void LiveHeap::tell_mapped(const Mapping& added, Listener& listener) {
  constexpr MemoryKind kind = MemoryKind::mapped;
  if (added.size_bytes == 0) return;
  ThreadState& thread = threads_[index_of(added.thread)];
  thread.latest[index_of(kind)] = {added.serial, thread.process->pauses};
  BlockChange change{block_of(added, added.size_bytes, thread.process->id), Action::allocate, false, false,
                     added.thread};
  tell(kind, {&change, 1}, added.size_bytes, listener);
}

void LiveHeap::tell_unmapped(const Mapping& mapping, uint64_t gone_bytes, ThreadId thread,
                             Listener& listener) {
  constexpr MemoryKind kind = MemoryKind::mapped;
  const ProcessState& process = *threads_[index_of(thread)].process;
  BlockChange change{block_of(mapping, gone_bytes, process.id), Action::free, false, false, thread};
  if (mapping.live_bytes == 0) {
    note_latest(change, kind, mapping.serial, process);
  } else {
    change.count = 0;
  }
  tell(kind, {&change, 1}, 0, listener);
}

void LiveHeap::tell(MemoryKind kind, std::span<BlockChange> changes, uint64_t allocated_bytes,
                    Listener& listener) {
  if (changes.empty()) return;
  if (has_samples_ && kind == MemoryKind::heap) {
    for (BlockChange& change : changes) {
      weigh(change, processes_[index_of(change.process)].sample_bytes);
      change.temporary &= !change.sampled;
      spend(change.allocated_bytes());
    }
  } else {
    spend(allocated_bytes);
  }
  listener.on_changes(kind, changes);
}

/// Every sum of bytes is bounded by this one, so no other needs a check.
void LiveHeap::spend(uint64_t bytes) {
  if (bytes > unspent_bytes_)
    throw limits::Exceeded("the allocations add up to more than the limit of 8 EiB");
  unspent_bytes_ -= bytes;
}

StrayFree LiveHeap::cause_of_stray(MemoryKind kind, ThreadId thread) const {
  const ProcessState& process = *threads_[index_of(thread)].process;
  if (kind == MemoryKind::heap && process.sample_bytes != 0) return StrayFree::expected;
  if (const ProcessInfo& info = catalog_.processes[process.id]; info.forked || info.attached)
    return StrayFree::inherited;
  return process.pauses == 0 ? StrayFree::unmatched : StrayFree::expected;
}

size_t LiveHeap::count_blocks(ProcessId id) const {
  return index_of(id) < processes_.size()
             ? processes_[index_of(id)].blocks[index_of(MemoryKind::heap)].count()
             : 0;
}

void LiveHeap::for_each_block(ProcessId id, MemoryKind kind, const BlockVisitor& visit) const {
  if (index_of(id) >= processes_.size()) return;
  const ProcessState& process = processes_[index_of(id)];
  if (kind == MemoryKind::mapped) {
    return process.mappings.for_each([&](uint64_t address, const Mapping& mapping) {
      visit(address, block_of(mapping, mapping.live_bytes, id));
    });
  }
  process.blocks[index_of(kind)].for_each([&](uint64_t address, const LiveBlock& live) {
    Block block = block_of(live, id);
    if (kind == MemoryKind::heap) weigh(block, process.sample_bytes);
    visit(address, block);
  });
  if (kind == MemoryKind::heap) process.balances.for_each(id, [&](const Block& block) { visit(0, block); });
}

}  // namespace memlog
