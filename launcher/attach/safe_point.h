// Finding a thread that can be made to call a function.
#pragma once

#include <vector>

#include "launcher/attach/image.h"
#include "launcher/attach/threads.h"

namespace memlog::launcher {

/// What the function can't interrupt.
struct Hazards {
  std::vector<Range> code;
  /// Within that code, the first instructions of functions that are only ever called from outside it.
  std::vector<uintptr_t> entries{};

  [[nodiscard]] bool contains(uintptr_t address) const;
};

/// Whether the thread is on its own stack, with room to spare. A coroutine's stack has no telling where it
/// ends.
bool has_room_to_call(const Image& image, const x86_64::Registers& registers);

/// Stops one thread, and only one, where it is waiting for work or is outside the hazards. In a process that
/// a signal has stopped, a thread may have to run a little to get there. Throws Obstacle.
Thread& stop_at_safe_point(Threads& threads, Image& image, const Hazards& hazards);

}  // namespace memlog::launcher
