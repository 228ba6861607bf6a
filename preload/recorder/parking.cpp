#include "recorder/parking.h"

#include <linux/futex.h>

#include <climits>

#include "format/board.h"
#include "os/system_call.h"
#include "recorder/threads.h"

namespace memlog {
namespace {

constinit ParkedThread end_of_list;
/// What parked threads sleep on. It changes after they have been released.
std::atomic<uint32_t> closing_count;

/// The kernel gives a process's signals to its first thread if it can, and programs count on that to end the
/// right thread's sleep. One that came while all were parked would go to whichever is first to leave.
void let_first_thread_take_signals() {
  constexpr unsigned most_tries = 20;
  for (unsigned tries = 0; tries < most_tries; ++tries) {
    uint64_t pending = 0;
    os::call(SYS_rt_sigpending, &pending, sizeof pending);
    if ((pending & ~os::mask_of(format::snapshot_signal)) == 0) return;
    doze(1'000'000);
  }
}

}  // namespace

void open_parking() {
  parked_threads.store(&end_of_list, std::memory_order_relaxed);
  next_generation();
}

void close_parking() {
  ParkedThread* thread = parked_threads.exchange(nullptr, std::memory_order_acquire);
  if (thread == nullptr || thread == &end_of_list) return;
  while (thread != &end_of_list) {
    ParkedThread* const next = thread->next;
    thread->is_released.store(true, std::memory_order_release);
    thread = next;
  }
  closing_count.fetch_add(1);
  os::call(SYS_futex, &closing_count, FUTEX_WAKE_PRIVATE, INT_MAX);
}

void park(ParkedThread& thread) {
  thread.tid = os::thread_id();
  thread.next = parked_threads.load(std::memory_order_relaxed);
  do {
    if (thread.next == nullptr) return;
  } while (!parked_threads.compare_exchange_weak(thread.next, &thread, std::memory_order_release,
                                                 std::memory_order_relaxed));
  for (uint32_t count = closing_count.load(); !thread.is_released.load(std::memory_order_acquire);
       count = closing_count.load()) {
    os::call(SYS_futex, &closing_count, FUTEX_WAIT_PRIVATE, count, nullptr);
  }
  if (thread.tid != process.pid) let_first_thread_take_signals();
}

[[gnu::noinline]] void park_in_hook(const void* block) {
  if (holds_any_stream()) return;
  const os::SignalsBlocked blocked;
  // What a register no longer holds of the caller's has been saved in a frame above this one's bottom.
  arch::Registers registers{};
  arch::capture(registers);
  registers.values[0] = reinterpret_cast<uintptr_t>(block);
  ParkedThread thread{.sp = registers.values[arch::sp_register], .registers{registers.values, {}}};
  park(thread);
}

void doze(uint64_t duration_ns) {
  timespec duration{static_cast<time_t>(duration_ns / 1'000'000'000),
                    static_cast<long>(duration_ns % 1'000'000'000)};
  os::call(SYS_ppoll, nullptr, 0, &duration, nullptr, 0);
}

}  // namespace memlog
