// The live heap and a folded past: going on from one, and telling what a new one must hold.
#include <utility>

#include "replay/live_heap.h"

namespace memlog {

void LiveHeap::take_past(const Event& event, Listener& listener) {
  std::optional<PastFact> fact = past_reader_.take(event);
  if (!fact || !follows_blocks_) return;
  ThreadState& thread = threads_[index_of(event.thread)];
  ProcessState& process = *thread.process;
  Block& block = fact->block;
  block.process = process.id;
  block.birth = birth_;
  contents_.pools |= fact->kind == MemoryKind::pools;

  if (const auto* churn = fact->as<past::Churn>()) {
    spend(churn->allocated_bytes);
  } else if (const auto* remnant = fact->as<past::Remnant>()) {
    block.size_bytes = remnant->size_bytes;
    block.bytes = remnant->bytes;
    block.count = remnant->count;
    block.sampled = fact->kind == MemoryKind::heap && process.sample_bytes != 0;
    spend(all_copies(*fact).bytes);
    if (options_.keeps_ended_heaps && fact->kind == MemoryKind::heap) process.remnants.push_back(*fact);
  } else if (fact->as<past::Born>() != nullptr) {
    if (churn_) churn_->forget();
  } else if (fact->as<past::Outdated>() != nullptr) {
    for (ThreadState& any : threads_) {
      for (Latest& latest : any.latest) latest.pauses = Latest{}.pauses;
    }
  } else if (const auto* range = fact->as<past::MappedRange>()) {
    process.mappings.restore(*range);
  } else if (const auto* piece = fact->as<past::MappedPiece>()) {
    process.mappings.restore(*piece);
  } else if (const auto* mapped = fact->as<past::Mapped>()) {
    const Mapping mapping =
        process.mappings.restore(*mapped, {.site = block.site, .thread = block.thread, .birth = birth_});
    if (mapped->is_latest != 0)
      thread.latest[index_of(MemoryKind::mapped)] = {mapping.serial, process.pauses};
    block.size_bytes = mapping.size_bytes;
    block.bytes = mapping.live_bytes;
    BlockChange change{block, BlockChange::Action::allocate, false, false, block.thread};
    tell(MemoryKind::mapped, {&change, 1}, block.bytes, listener);
  } else if (const auto* backing = fact->as<past::NextBacking>()) {
    thread.next_backing = Backing{backing->object, backing->offset, backing->is_reserved != 0};
  }
  listener.on_past(*fact);
}

std::span<const PastFact> LiveHeap::remnants_of(ProcessId process) const {
  if (index_of(process) >= processes_.size()) return {};
  return processes_[index_of(process)].remnants;
}

bool LiveHeap::is_latest(MemoryKind kind, ThreadId thread, uint64_t key) const {
  const ThreadState& state = threads_[index_of(thread)];
  const Latest& latest = state.latest[index_of(kind)];
  return latest.key == key && latest.pauses == state.process->pauses;
}

void LiveHeap::describe_mappings(const PastFactSink& sink) const {
  constexpr MemoryKind kind = MemoryKind::mapped;
  std::vector<bool> is_described(processes_.size());
  for (size_t index = 0; index < threads_.size(); ++index) {
    const ThreadState& thread = threads_[index];
    const Block any{.thread = static_cast<ThreadId>(index)};
    if (const std::optional<Backing>& next = thread.next_backing; next && !thread.process->history.end)
      sink({past::NextBacking{next->object, next->offset, next->is_reserved}, kind, any});
    if (is_described[index_of(thread.process->id)]) continue;
    is_described[index_of(thread.process->id)] = true;
    thread.process->mappings.describe(
        [&](const past::Fact& part) {
          sink({part, kind, any});
        },
        [&](const Mapping& mapping) {
          const bool latest = is_latest(kind, mapping.thread, mapping.serial);
          sink({past::Mapped{mapping.size_bytes, latest},
                kind,
                {.site = mapping.site, .thread = mapping.thread}});
        });
  }
}

}  // namespace memlog
