#include "snapshot/snapshot.h"

#include <new>

#include "os/system_call.h"
#include "recorder/residency.h"
#include "recorder/threads.h"
#include "snapshot/page_reader.h"
#include "snapshot/word_writer.h"
#include "unwind/modules.h"

namespace memlog::snapshot {
namespace {

using format::RegionKind;
using Hold = HaltedThread::Hold;

/// Its acquire and release keep snapshots apart.
std::atomic<bool> is_taking;
uint32_t taken_count;
std::atomic<bool> has_told_of_failure;

constexpr size_t stack_bytes = 192 << 10;
/// Of made-up addresses for each thread's registers: more than any processor has.
constexpr uint64_t register_room_bytes = 1 << 20;

uint64_t register_place(const Stop& stop, const HaltedThread& thread) {
  return format::first_register_place +
         static_cast<uint64_t>(&thread - stop.threads().data()) * register_room_bytes;
}

uint64_t write_regions(Stream& stream, const Layout& layout, const Stop& stop) {
  os::Path path;
  for (const uintptr_t address : layout.modules()) {
    format::Module module{};
    if (uint64_t changed_ns = 0; unwind::describe_module(address, path, module, changed_ns))
      stream.write(module);
  }
  for (const Region& region : layout.regions()) {
    stream.write(
        format::SnapshotRegion{region.start, region.end - region.start, static_cast<uint64_t>(region.kind),
                               region.thread != nullptr ? region.thread->tid : 0, layout.name_of(region)});
  }
  for (const HaltedThread& thread : stop.threads()) {
    stream.write(format::SnapshotRegion{register_place(stop, thread), register_room_bytes,
                                        static_cast<uint64_t>(RegionKind::registers), thread.tid,
                                        thread.name.view()});
  }
  return layout.regions().size() + stop.threads().size();
}

void write_memory(WordWriter& writer, const Layout& layout) {
  // A page that a child hasn't changed can't point at the blocks that the child has allocated.
  PageReader reader(process.lineage > 1 && !has_forked.load(std::memory_order_relaxed));
  for (const Region& region : layout.regions()) {
    if (region.kind == RegionKind::tracer || region.kind == RegionKind::unused_stack) continue;
    const bool may_be_blocks = region.kind == RegionKind::heap || region.kind == RegionKind::mapping ||
                               region.kind == RegionKind::loader;
    uintptr_t place = region.start;
    for (arch::Words words; !(words = reader.next(region, place)).empty(); place += words.size_bytes())
      writer.add(place, words, may_be_blocks);
  }
}

void write_registers(WordWriter& writer, const Stop& stop) {
  for (const HaltedThread& thread : stop.threads()) {
    const uint64_t place = register_place(stop, thread);
    if (thread.parked != nullptr) {
      const auto& [general, vector] = thread.parked->registers;
      writer.add(place, general, false);
      writer.add(place + general.size_bytes(), vector, false);
    } else if (thread.hold == Hold::left_asleep) {
      const auto& arguments = thread.sleep.call.arguments;
      writer.add(place, {reinterpret_cast<const uintptr_t*>(arguments.data()), arguments.size()}, false);
      writer.add(place + sizeof arguments, {&thread.sleep.sp, 1}, false);
    }
  }
}

Result fail(Stream& stream) {
  if (!has_told_of_failure.exchange(true, std::memory_order_relaxed)) {
    stream.notice(format::NoticeCode::feature_missing,
                  "a snapshot could not be taken: that needs /proc, a free descriptor and some memory, and "
                  "that no sandbox forbids them");
  }
  return Result::failed;
}

Result stop_and_write(Stream& stream, const Request& request, const ParkedThread& self) {
  const uint64_t start_ns = os::now_ns();
  Stop stop(self);
  const Stop::Outcome outcome = stop.stop_threads();
  if (outcome == Stop::Outcome::entangled && !request.insists) return Result::try_again;
  Layout layout;
  if (outcome == Stop::Outcome::no_proc || !layout.read(stop, origins)) return fail(stream);

  const bool is_sampled = log::file.run().sample_bytes != 0;
  const bool lacks_blocks =
      process.lineage > 1 || process.is_attached || process.has_missed_blocks.load(std::memory_order_relaxed);
  uint64_t gaps = (is_sampled ? format::gap_sampled : 0U) | (lacks_blocks ? format::gap_unknown_blocks : 0U);
  // Every event of a stopped thread comes before this stamp, and none comes after it until the end.
  stream.mark_exact_time();
  stream.write(
      format::SnapshotBegin{static_cast<uint64_t>(request.cause), gaps, request.name, ++taken_count});
  record_residency(stream);
  uint64_t record_count = write_regions(stream, layout, stop);
  if (!is_sampled) {
    WordWriter writer(stream, layout);
    write_memory(writer, layout);
    const bool has_sleepers = layout.has_thread(stop, Hold::left_asleep);
    const bool has_run = stop.has_any_run() && has_sleepers;
    if (has_run || outcome != Stop::Outcome::stopped) gaps |= format::gap_running_thread;
    if (layout.has_thread(stop, Hold::left_asleep)) gaps |= format::gap_registers;
    write_registers(writer, stop);
    record_count += writer.finish();
  }
  stream.write(format::SnapshotEnd{record_count, gaps, os::now_ns() - start_ns});
  stop.release();
  stream.seal();
  return log::file.has_failed() ? Result::failed : Result::taken;
}

}  // namespace

Result take(const Request& request, const ParkedThread& self) {
  if (is_taking.exchange(true, std::memory_order_acquire)) return Result::try_again;
  struct Job {
    const Request& request;
    const ParkedThread& self;
    Result result = Result::failed;
  } job{request, self};
  if (auto* stack = static_cast<char*>(os::map_private(stack_bytes))) {
    const auto run = [](void* argument) {
      Job& its = *static_cast<Job*>(argument);
      if (const HeldStream stream; stream) its.result = stop_and_write(*stream, its.request, its.self);
    };
    arch::memlog_run_on_stack(&job, run, stack + stack_bytes);
    os::unmap_private(stack, stack_bytes);
  } else if (const HeldStream stream; stream) {
    fail(*stream);
  }
  is_taking.store(false, std::memory_order_release);
  return job.result;
}

void forget_parents_snapshot() {
  is_taking.store(false, std::memory_order_relaxed);
  taken_count = 0;
  has_forked.store(false, std::memory_order_relaxed);
  has_told_of_failure.store(false, std::memory_order_relaxed);
}

}  // namespace memlog::snapshot
