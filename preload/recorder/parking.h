// Where threads wait while a snapshot reads the process's memory. Each brings its own registers.
#pragma once

#include <atomic>
#include <cstdint>

#include "arch/interrupted.h"

namespace memlog {

/// It lies on its thread's stack.
struct ParkedThread {
  uintptr_t sp = 0;  ///< Nothing below it is in use.
  arch::Words registers[2]{};
  uint32_t tid = 0;
  ParkedThread* next = nullptr;
  std::atomic<bool> is_released = false;  ///< Its release store pairs with the thread's acquire.
};

/// The list of parked threads, which ends in a stand-in, or null while none is to park. Each release that
/// adds a thread pairs with the acquire of whoever takes the snapshot.
inline constinit std::atomic<ParkedThread*> parked_threads;

inline bool is_parking_open() { return parked_threads.load(std::memory_order_relaxed) != nullptr; }

/// From now on every thread's events take the slow path, and park it there.
void open_parking();
/// Lets them all go on.
void close_parking();

/// Waits until parking closes. Signals must be blocked.
void park(ParkedThread& thread);
/// For a hook that has logged its event, and whose caller may hold the only pointer to `block`.
void park_in_hook(const void* block);

/// Leaves alone what the kernel has kept for restarting an interrupted sleep, which nanosleep would not.
void doze(uint64_t duration_ns);

}  // namespace memlog
