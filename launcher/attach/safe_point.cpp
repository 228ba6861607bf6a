#include "launcher/attach/safe_point.h"

#include <algorithm>
#include <thread>

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;

/// The signs that a thread may hold a lock are not proof, and in some programs never go away.
enum class Caution : bool { full, less };

bool is_safe(const Thread& thread, const Image& image, const Hazards& hazards, Caution caution) {
  const x86_64::Registers registers = thread.registers();
  if (!has_room_to_call(image, registers)) return false;
  if (caution == Caution::less && registers.is_asleep()) return true;
  const bool waits = registers.is_asleep() && x86_64::waits_for_work(registers);
  if (!waits && hazards.contains(registers.rip)) return false;
  return caution == Caution::less ||
         std::ranges::none_of(interrupted_positions(image.memory, registers), [&](const auto& saved) {
           // A handler that has interrupted a system call has interrupted no allocation.
           return hazards.contains(saved.second) &&
                  image.memory.read_up_to(saved.second - 2, 2) != "\x0f\x05";
         });
}

/// A busy thread is soon somewhere else.
bool reaches_safe_point(Thread& thread, const Image& image, const Hazards& hazards, Caution caution,
                        int tries) {
  while (!is_safe(thread, image, hazards, caution)) {
    // One that a signal has stopped in its sleep is asleep again as soon as it runs.
    if (tries-- == 0 || thread.registers().is_asleep()) return false;
    thread.resume();
    std::this_thread::sleep_for(20us);
    thread.interrupt();
    if (thread.wait(SteadyClock::now() + 1s) != Thread::State::stopped) return false;
  }
  return true;
}

}  // namespace

bool Hazards::contains(uintptr_t address) const {
  return std::ranges::any_of(code, [=](const Range& range) { return range.contains(address); }) &&
         std::ranges::count(entries, address) == 0;
}

bool has_room_to_call(const Image& image, const x86_64::Registers& registers) {
  constexpr uintptr_t needed_bytes = 40 << 10;
  const auto stack = std::ranges::upper_bound(image.mappings, registers.rsp, {}, &Mapping::end);
  if (stack == image.mappings.end() || !stack->range.contains(registers.rsp)) return false;
  const uintptr_t room_bytes = registers.rsp - stack->range.start;
  // The first thread's grows, but only when the thread itself touches it.
  if (stack->path == "[stack]") return room_bytes >= needed_bytes / 2;
  // The C library puts another's between a guard and the thread's descriptor.
  const bool is_guarded = stack != image.mappings.begin() && (stack - 1)->end() == stack->range.start &&
                          (stack - 1)->permissions.starts_with("---");
  constexpr uintptr_t descriptor_bytes = 4 * x86_64::page_bytes;
  const uintptr_t descriptor = registers.thread_pointer;
  return room_bytes >= needed_bytes && descriptor > registers.rsp && stack->range.contains(descriptor) &&
         (is_guarded || stack->end() - descriptor < descriptor_bytes);
}

Thread& stop_at_safe_point(Threads& threads, Image& image, const Hazards& hazards) {
  const SteadyClock::time_point start = SteadyClock::now();
  for (int round = 0; SteadyClock::now() < start + 10s || round < 50; ++round) {
    const Caution caution = round > 10 && SteadyClock::now() > start + 500ms ? Caution::less : Caution::full;
    for (const pid_t tid : threads_of(image.pid)) {
      threads.release();
      Thread* thread = threads.stop(tid);
      if (thread == nullptr) continue;
      // Everything that we know of it would be wrong after an exec.
      image.memory.require_alive();
      if (reaches_safe_point(*thread, image, hazards, caution, round == 0 ? 0 : 20)) return *thread;
    }
    threads.release();
    if (round > 0) std::this_thread::sleep_for(1ms);
    image.mappings = mappings_of(living_thread_of(image.pid));
  }
  throw Obstacle(
      "in 10 s none of its threads was outside the allocator and the C library, on a stack with room. Try "
      "again");
}

}  // namespace memlog::launcher
