// The replayer's rarer memory events: mappings, pools, frees without addresses, and anomalies.
#include <fmt/format.h>

#include <cmath>
#include <utility>

#include "memlog/analysis.h"
#include "replay/birth.h"
#include "replay/replayer.h"

namespace memlog {

/// A block stands for the inverse of its chance of being sampled, so every sum is right on average.
Replayer::Weight Replayer::weight_of(uint64_t size_bytes, uint64_t sample_bytes) {
  const double gaps =
      static_cast<double>(std::max<uint64_t>(size_bytes, 1)) / static_cast<double>(sample_bytes);
  const double count = -1 / std::expm1(-gaps);
  if (count == 1) return {size_bytes, 1};
  const double bytes = std::round(static_cast<double>(size_bytes) * count);
  return {bytes < 0x1p63 ? static_cast<uint64_t>(bytes) : UINT64_MAX, count};
}

void Replayer::refuse_size() const {
  const std::vector<std::filesystem::path>& files = selection_.workspace().logs().outline().files;
  throw Error(fmt::format("{}{}: the allocations add up to more than the limit of 8 EiB",
                          files.front().string(), files.size() > 1 ? " and the other logs" : ""));
}

void Replayer::handle_memory(const Event& event, ReplayListener& listener) {
  ThreadState& thread = threads_[index_of(event.thread)];
  switch (event.kind) {
    case EventKind::allocate: return allocate<MemoryKind::heap>(event, thread, listener);
    case EventKind::free: return release<MemoryKind::heap>(event, *thread.process, listener);
    case EventKind::pool_allocate: return allocate<MemoryKind::pools>(event, thread, listener);
    case EventKind::pool_free: return release<MemoryKind::pools>(event, *thread.process, listener);
    case EventKind::allocate_by_tag: return allocate_by_tag(event, listener);
    case EventKind::free_by_tag: return free_by_tag(event, listener);
    case EventKind::map: return map(event, listener);
    case EventKind::remap_from:
      thread.remaps_known_memory = thread.process->mappings.contains(event.address);
      return unmap(event, listener);
    case EventKind::remap_to:
      return std::exchange(thread.remaps_known_memory, false) ? map(event, listener) : unmap(event, listener);
    default: return unmap(event, listener);
  }
}

/// The old block is gone, though the log doesn't say when: a pool was reset, or its free was lost.
void Replayer::replace(MemoryKind kind, const Event& event, uint32_t origin_id, ReplayListener& listener) {
  ProcessState& process = *threads_[index_of(event.thread)].process;
  const LiveBlock old = process.blocks[index_of(kind)].erase(event.address);
  process.blocks[index_of(kind)].insert(event.address, event.value, origin_id, birth_);
  const BlockOrigin& origin = kinds_[index_of(kind)].origins[old.origin];
  if (!origin.kept) return;
  if (kind == viewed_ && window_.is_open()) ++findings_.reused_addresses;
  tell_free(kind, block_of(kind, process, origin, old.size_bytes), event.thread, false, listener);
}

void Replayer::stray_free(MemoryKind kind, const Event& event, ReplayListener& listener) {
  if (kind != viewed_ || !window_.is_open() || !selection_.keeps_thread(event.thread)) return;
  const ProcessState& process = *threads_[index_of(event.thread)].process;
  // Sampling and pauses hide allocations and not their frees.
  if (kind == MemoryKind::heap && process.sample_bytes != 0) return;
  if (selection_.catalog().processes[process.id].forked) return listener.on_stray_free(StrayFree::inherited);
  if (process.pauses == 0) listener.on_stray_free(StrayFree::unmatched);
}

void Replayer::free_by_tag(const Event& event, ReplayListener& listener) {
  constexpr MemoryKind kind = MemoryKind::heap;
  ThreadState& thread = threads_[index_of(event.thread)];
  Origins& origins = kinds_[index_of(kind)].origins;
  const uint32_t id = origins.id_of(event.site, event.thread);
  if (!origins[id].kept) return;
  if (!tag_balances_.remove(thread.process->id, id, event.value)) {
    listener.on_unmatched_block(block_of(kind, *thread.process, origins[id], event.value));
    return stray_free(kind, event, listener);
  }
  Latest& latest = thread.latest[index_of(kind)];
  const bool temporary = latest.origin == id && is_latest(kind, event.thread, *thread.process, event.value);
  if (temporary) latest = {};
  tell_free(kind, block_of(kind, *thread.process, origins[id], event.value), event.thread, temporary,
            listener);
}

void Replayer::map(const Event& event, ReplayListener& listener) {
  constexpr MemoryKind kind = MemoryKind::mapped;
  const uint64_t size_bytes = std::min(event.value, UINT64_MAX - event.address);
  if (size_bytes == 0) return;
  unmap(event, listener);
  ThreadState& thread = threads_[index_of(event.thread)];
  Origins& origins = kinds_[index_of(kind)].origins;
  const uint32_t id = origins.id_of(event.site, event.thread);
  const uint64_t serial = thread.process->mappings.insert(event.address, size_bytes, id);
  thread.latest[index_of(kind)] = {serial, thread.process->pauses};
  if (origins[id].kept)
    tell_allocation(kind, block_of(kind, *thread.process, origins[id], size_bytes), listener);
}

void Replayer::unmap(const Event& event, ReplayListener& listener) {
  constexpr MemoryKind kind = MemoryKind::mapped;
  ProcessState& process = *threads_[index_of(event.thread)].process;
  const uint64_t page_bytes = std::max(selection_.catalog().processes[process.id].page_bytes, 1U);
  process.mappings.erase(
      event.address, event.value, page_bytes, [&](const Mapping& mapping, uint64_t gone_bytes) {
        const BlockOrigin& origin = kinds_[index_of(kind)].origins[mapping.origin];
        if (!origin.kept) return;
        const bool is_last = mapping.live_bytes == 0;
        Block block = block_of(kind, process, origin, mapping.size_bytes);
        block.size_bytes = block.bytes = gone_bytes;
        block.count = is_last ? 1 : 0;
        tell_free(kind, block, event.thread,
                  is_last && is_latest(kind, origin.thread, process, mapping.serial), listener);
      });
}

void Replayer::for_each_block(MemoryKind kind, const ProcessState& process,
                              const std::function<void(const Block&, uint32_t birth)>& visit) {
  const Origins& origins = kinds_[index_of(kind)].origins;
  if (kind == MemoryKind::mapped) {
    return process.mappings.for_each([&](const Mapping& mapping, uint64_t live_bytes) {
      if (!origins[mapping.origin].kept) return;
      Block block = block_of(kind, process, origins[mapping.origin], mapping.size_bytes);
      block.size_bytes = block.bytes = live_bytes;
      visit(block, 0);
    });
  }
  process.blocks[index_of(kind)].for_each([&](const LiveBlock& live) {
    const BlockOrigin& origin = origins[live.origin];
    if (origin.kept) visit(block_of(kind, process, origin, live.size_bytes), live.birth);
  });
  if (kind != MemoryKind::heap) return;
  tag_balances_.for_each(process.id, [&](uint32_t origin, uint64_t size_bytes, const Cohort& cohort) {
    Block block = block_of(kind, process, origins[origin], size_bytes);
    // Where sizes aren't kept apart, the mean stands for them.
    if (selection_.query().by != GroupBy::size)
      block.size_bytes = cohort.bytes / std::max<uint64_t>(cohort.blocks, 1);
    block.bytes = cohort.bytes;
    block.count = static_cast<double>(cohort.blocks);
    visit(block, cohort.birth);
  });
}

void Replayer::for_each_survivor(ProcessId process,
                                 const std::function<void(const Block&, uint32_t birth)>& visit) {
  for_each_block(MemoryKind::heap, processes_[index_of(process)], [&](const Block& block, uint32_t birth) {
    if (birth != birth::after_window) visit(block, birth);
  });
}

}  // namespace memlog
