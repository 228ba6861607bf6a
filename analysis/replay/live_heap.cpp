#include "replay/live_heap.h"

#include <algorithm>
#include <utility>

namespace memlog {
namespace {

/// Over a century, which leaves room to add two times.
constexpr uint64_t latest_ns = INT64_MAX / 2;

Duration duration_of(uint64_t ns) { return Duration(std::min(ns, latest_ns)); }

}  // namespace

void LiveHeap::take_in_catalog() {
  while (processes_.size() < catalog_.processes.size()) {
    processes_.push_back(
        {.id = static_cast<ProcessId>(processes_.size()), .balances = TagBalances(options_.matches_sizes)});
  }
  is_plain_ &= processes_.size() <= 1;
  while (threads_.size() < catalog_.threads.size()) {
    const ProcessId process = catalog_.threads[static_cast<ThreadId>(threads_.size())].process;
    threads_.push_back({&processes_[index_of(process)]});
  }
}

ProcessHistory LiveHeap::history(ProcessId process) const {
  return index_of(process) < processes_.size() ? processes_[index_of(process)].history : ProcessHistory{};
}

void LiveHeap::for_each_mapped_range(ProcessId process, const MappingTable::RangeVisitor& visit) const {
  if (index_of(process) < processes_.size()) processes_[index_of(process)].mappings.for_each_range(visit);
}

void LiveHeap::feed(std::span<const Event> events, Listener& listener) {
  take_in_catalog();
  const Event* const end = events.data() + events.size();
  for (const Event* event = events.data(); event != end; event = take(event, end, listener)) {
    if (departing_ != nullptr && (event->kind != EventKind::time || duration_of(event->value) > now_)) {
      depart(listener);
    }
  }
}

const Event* LiveHeap::take(const Event* event, const Event* end, Listener& listener) {
  switch (event->kind) {
    case EventKind::allocate:
    case EventKind::free:
      if (!follows_blocks_) break;
      return is_plain_ ? take_blocks<MemoryKind::heap, true>(event, end, listener)
                       : take_blocks<MemoryKind::heap>(event, end, listener);
    case EventKind::pool_allocate:
    case EventKind::pool_free:
      if (follows_blocks_) return take_blocks<MemoryKind::pools>(event, end, listener);
      contents_.pools |= event->kind == EventKind::pool_allocate;
      break;
    case EventKind::allocate_by_tag:
    case EventKind::free_by_tag: return take_tags(event, end, listener);
    case EventKind::map:
    case EventKind::unmap:
    case EventKind::remap_from:
    case EventKind::remap_to:
    case EventKind::reserve:
    case EventKind::commit:
    case EventKind::decommit:
    case EventKind::share:
    case EventKind::detach:
      if (follows_blocks_) take_mapping(*event, listener);
      break;
    case EventKind::time:
      if (duration_of(event->value) > now_) listener.on_time(now_ = duration_of(event->value));
      break;
    default: take_other(*event, listener);
  }
  return event + 1;
}

void LiveHeap::take_other(const Event& event, Listener& listener) {
  ProcessState& process = *threads_[index_of(event.thread)].process;
  switch (event.kind) {
    case EventKind::rss: process.rss_bytes = event.value; return listener.on_rss(process.id, event.value);
    case EventKind::rss_peak:
      return listener.on_rss_peak(process.id, event.value, duration_of(event.address));
    case EventKind::rss_watch: return listener.on_rss_watch(process.id, event.value != 0);
    case EventKind::pss: return listener.on_pss(process.id, event.address, event.value);
    case EventKind::snapshot: return listener.on_snapshot(catalog_.latest_snapshot, *this);
    case EventKind::past_numbers:
    case EventKind::past: return take_past(event, listener);
    case EventKind::mark: return listener.on_mark(event.thread, catalog_.sites[event.site].tag);
    case EventKind::pause: ++process.pauses; return listener.on_recording(process.id, false);
    case EventKind::resume: return listener.on_recording(process.id, true);
    case EventKind::process_start:
      process.history.start = now_;
      process.sample_bytes = catalog_.processes[process.id].sample_bytes;
      has_samples_ |= process.sample_bytes != 0;
      is_plain_ &= !has_samples_;
      return listener.on_process_start(process.id);
    case EventKind::process_end:
      if (process.history.end) return;
      process.history.end = now_;
      departing_ = &process;
      return listener.on_process_end(process.id);
    case EventKind::thread_end: return listener.on_thread_end(event.thread);
    case EventKind::span_begin:
      contents_.spans = true;
      return listener.on_span_begin(event.thread, event.site, event.value);
    case EventKind::span_end: return listener.on_span_end(event.thread, event.value);
    case EventKind::cpu_sample:
      contents_.cpu_samples = true;
      return listener.on_cpu_sample(event.thread, event.site, duration_of(event.value));
    default: return;
  }
}

void LiveHeap::depart(Listener& listener) {
  ProcessState& process = *std::exchange(departing_, nullptr);
  for (const MemoryKind kind : memory_kinds) {
    if (!follows_blocks_) break;
    for_each_block(process.id, kind,
                   [&](uint64_t /*address*/, const Block& block) { listener.on_abandon(kind, block); });
  }
  if (std::exchange(process.rss_bytes, 0) != 0) listener.on_rss(process.id, 0);
  if (!options_.keeps_ended_heaps) {
    process.blocks[index_of(MemoryKind::heap)] = {};
    process.balances = TagBalances(options_.matches_sizes);
  }
  process.blocks[index_of(MemoryKind::pools)] = {};
  process.mappings = {};
}

}  // namespace memlog
