// The traced process in the log: how it begins, begins again after a fork, pauses and ends.
#pragma once

#include <atomic>
#include <cstdint>

#include "arch/arch.h"
#include "log/settings.h"
#include "os/clock.h"
#include "os/hidden_descriptor.h"
#include "os/shared_signals.h"

namespace memlog {

enum class Takes : uint8_t { none, all, sampled };

/// Which heap calls reach the recorder. Nothing is ordered by these: a thread that sees a change late
/// only records a little more or less around a pause.
struct Gate {
  std::atomic<Takes> allocations;
  std::atomic<Takes> frees;
};
inline constinit Gate gate;

/// The kernel zeroes this page in the child of any kind of fork, with or without handlers.
struct alignas(arch::largest_page_bytes) ForkPage {
  /// Changes whenever threads must take the slow path once. Its release store pairs with their acquire.
  std::atomic<uint32_t> generation;
  std::atomic<bool> is_starting;
};
inline constinit ForkPage fork_page;

class Stream;

struct Process {
  uint32_t pid = 0;
  uint32_t parent_pid = 0;
  uint32_t pid_namespace = 0;  ///< 0 if unknown.
  uint32_t serial = 0;         ///< 0 if it isn't traced.
  uint32_t lineage = 0;        ///< Greater than its parent's at a fork, which with %p its serial is not.
  uint64_t start_monotonic_ns = 0;
  /// By a pause or a blind spot. A snapshot reads it only once it has stopped the other threads.
  std::atomic<bool> has_missed_blocks = false;
  void (*on_thread_end)() = nullptr;
  void (*on_fork)() = nullptr;  ///< Called in a forked child, once that is being traced.
  void (*stop)() = nullptr;     ///< Stops the whole tracer, in a forked child that is not to be traced.
  bool is_attached = false;     ///< Here or in an ancestor, the tracer came into a running process.
  void (*on_interval)(Stream&) = nullptr;  ///< One thread calls it in each interval that has an event.
};
extern Process process;
extern Settings settings;

struct Allocator {
  std::string_view name;
  /// If the heap can't be traced, the reason, in two parts.
  std::string_view obstacle;
  std::string_view obstacle_module;
  bool is_sanitizer = false;  ///< The tracer then keeps out of the heap and of signal handling.
  os::SetAction set_action = nullptr;
};

// For lifecycle/, which starts and stops the rest of the tracer with them. The log must be open.
void start_recording(const Allocator& allocator);
void stop_recording();

/// Starts the process afresh if it is a new child of a fork. Returns whether it is being traced.
bool is_tracing();

/// Sends each thread's next event down the slow path.
void next_generation();

/// A vfork child has its own pid, descriptors and signal actions, in its parent's memory.
bool is_vfork_child();

/// To call before the loader maps a module, which might land where an unloaded one was.
void check_for_unloaded_modules();

void set_paused(bool paused);
void toggle_pause();
inline bool is_recording() { return gate.allocations.load(std::memory_order_relaxed) != Takes::none; }

/// The executable has an allocator of its own, which is traced from now on.
void record_linked_allocator(std::string_view name);

void record_exit();
void record_exec(std::string_view path);
void record_failed_exec();
void record_spawn(uint32_t pid, std::string_view path);

/// To call when the process may have entered another time namespace.
void follow_clock();
inline uint64_t run_time_ns() { return os::now_ns() - process.start_monotonic_ns; }

}  // namespace memlog
