#include <fmt/format.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <fstream>
#include <set>
#include <sstream>

#include "launcher/attach/attachment.h"
#include "launcher/attach/patches.h"
#include "launcher/attach/safe_point.h"
#include "launcher/attach/tracer_steps.h"
#include "launcher/watch/processes.h"

namespace memlog::launcher {
namespace {

using namespace std::chrono_literals;
using patching::Step;

/// The tracer's code, and what it calls where it holds no stream.
Hazards tracers_code(const Image& image, const RemoteTracer& tracer) {
  Hazards hazards{{tracer.module().code, image.loader.code}};
  for (const patching::Area& area : tracer.control().areas) {
    if (area.start != 0) hazards.code.push_back({area.start, patching::Area::size_bytes});
  }
  for (const Mapping& mapping : image.mappings) {
    if (mapping.path == "[vdso]") hazards.code.push_back(mapping.range);
  }
  for (const char* name :
       {"getauxval", "pthread_setspecific", "_dl_find_object", "dl_iterate_phdr", "__errno_location"})
    hazards.code.push_back(image.c_library.range(name));
  return hazards;
}

/// A handler's frame that is long gone may look like one that has interrupted the tracer, so that counts only
/// at first.
bool is_outside(const Thread& thread, const Image& image, const Hazards& hazards, bool minds_handlers) {
  const x86_64::Registers registers = thread.registers();
  return !hazards.contains(registers.rip) &&
         (!minds_handlers ||
          std::ranges::none_of(interrupted_positions(image.memory, registers),
                               [&](const auto& saved) { return hazards.contains(saved.second); }));
}

void reset_thread_locals(Threads& threads, const Image& image, const RemoteTracer& tracer) {
  const Elf64_Phdr& segment = tracer.module().thread_locals;
  std::string initial = image.memory.read_all(tracer.module().bias + segment.p_vaddr, segment.p_filesz);
  initial.resize(segment.p_memsz);
  const patching::Control control = tracer.control();
  const auto offset = static_cast<uintptr_t>(control.thread_locals);
  for (const Thread& thread : threads.all()) {
    // A thread that the C library didn't start has no descriptor, which would begin with its own address.
    const uintptr_t pointer = thread.registers().thread_pointer;
    if (offset == 0 || image.memory.read_up_to(pointer, sizeof pointer) != bytes_of(pointer)) continue;
    initial.replace(static_cast<size_t>(control.waiter) - offset, sizeof pointer,
                    image.memory.read_all(pointer + static_cast<uintptr_t>(control.waiter), sizeof pointer));
    image.memory.write(pointer + offset, initial);
  }
}

/// One that is asleep is in the middle of nothing.
Thread* best_caller(Threads& threads, const Image& image) {
  Thread* best = nullptr;
  for (Thread& thread : threads.all()) {
    const x86_64::Registers registers = thread.registers();
    if (!has_room_to_call(image, registers)) continue;
    if (registers.is_asleep()) return &thread;
    best = &thread;
  }
  return best;
}

/// With the patches gone no thread enters the tracer, so those that are in it soon leave.
void reset_tracer(Threads& threads, Image& image, const RemoteTracer& tracer) {
  Hazards hazards = tracers_code(image, tracer);
  hazards.entries.push_back(tracer.control().waiting_pc);
  for (auto time = 50us; time < 5s; time += time / 2) {
    const bool are_outside = std::ranges::all_of(
        threads.all(), [&](const Thread& thread) { return is_outside(thread, image, hazards, time < 20ms); });
    if (Thread* caller = are_outside ? best_caller(threads, image) : nullptr) {
      // Before the memory that they point to goes.
      reset_thread_locals(threads, image, tracer);
      if (TracerSteps(*caller, image, tracer).take(Step::reset) == 0) return;
    }
    if (time > 1ms) image.mappings = mappings_of(living_thread_of(image.pid));
    threads.run_for(time);
    image.memory.require_alive();
  }
  throw Obstacle("a thread stays in the tracer, which records no more, but keeps its memory");
}

uint64_t start_ticks_of(pid_t pid) {
  std::string line;
  std::getline(std::ifstream(fmt::format("/proc/{}/stat", pid)), line);
  std::istringstream fields(line.substr(line.rfind(')') + 1));
  constexpr int fields_before = 19;
  std::string skipped;
  for (int i = 0; i < fields_before; ++i) fields >> skipped;
  uint64_t ticks = 0;
  fields >> ticks;
  return ticks;
}

void detach_or_say(pid_t pid) {
  try {
    detach(pid);
  } catch (const Vanished&) {
    // What is gone needs no clearing up.
  } catch (const Obstacle& obstacle) {
    if (TaskStatus(pid).exists())
      say(fmt::format(
          "cannot detach from {}: {}. It stops recording by itself, and the next attachment clears up", pid,
          obstacle.what()));
  }
}

}  // namespace

bool Session::is_in(pid_t pid) const {
  try {
    return number != 0 &&
           Memory::of(living_thread_of(pid)).read<uint64_t>(control + offsetof(patching::Control, session)) ==
               number;
  } catch (const Obstacle&) {
    return false;
  }
}

void detach(pid_t pid) {
  Image image(pid);
  if (image.tracer() == nullptr) return;
  const RemoteTracer tracer(image.memory, *image.tracer());
  if (tracer.control().session == 0) return;
  Threads threads(pid);
  // The recording ends first. A free that went unseen while allocations still counted would leave two blocks
  // in one place.
  TracerSteps(stop_at_safe_point(threads, image, tracers_code(image, tracer)), image, tracer)
      .require(Step::stop);
  threads.stop_all();
  undo_patches(image.memory, tracer.control());
  reset_tracer(threads, image, tracer);
}

void detach_all(pid_t pid, const Session& session) {
  if (session.number == 0) return;
  if (session.is_in(pid)) detach_or_say(pid);
  // A child may have lost its parent, so all younger processes are asked. Each may fork until it is detached.
  std::set<pid_t> asked{pid};
  for (bool has_found = true; std::exchange(has_found, false);) {
    std::set<std::pair<uint64_t, pid_t>> by_age;
    for (const pid_t other : pids_in_proc()) {
      const uint64_t ticks = asked.insert(other).second ? start_ticks_of(other) : 0;
      if (ticks >= session.start_ticks) by_age.emplace(ticks, other);
    }
    for (const auto& [ticks, other] : by_age) {
      if (!session.is_in(other)) continue;
      has_found = true;
      detach_or_say(other);
    }
  }
}

}  // namespace memlog::launcher
