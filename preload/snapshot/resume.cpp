#include "snapshot/resume.h"

#include <gnu/libc-version.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <csetjmp>
#include <optional>
#include <utility>

#include "arch/interrupted.h"
#include "format/board.h"
#include "os/clock.h"
#include "os/loaded_modules.h"
#include "os/memory.h"
#include "os/system_call.h"
#include "os/text.h"
#include "snapshot/call_kinds.h"
#include "snapshot/callers.h"
#include "snapshot/due_signals.h"

namespace memlog::snapshot {
namespace {

using os::SystemCall;
using Way = CallKind::Way;

/// A handler that is waiting out a call. A later one jumps back to it: returning would make the kernel forget
/// the call's deadline, and waiting anew would pile up frames.
struct Waiter {
  ucontext_t& context;
  DueSignals signals;
  long moved_bytes = 0;  ///< Not 0 while it finishes a transfer that was cut short.
  jmp_buf back{};
};
constinit thread_local Waiter* waiter [[gnu::tls_model("initial-exec")]];

bool is_in_libc(uintptr_t pc) { return os::module_range_at(gnu_get_libc_version()).contains(pc); }

bool interrupts_waiter(const ucontext_t& context) {
  const uintptr_t pc = arch::pc_of(context);
  const uintptr_t end = waiters_pc();
  if (waiter == nullptr || pc < reinterpret_cast<uintptr_t>(arch::memlog_call_under_mask)) return false;
  const long result = arch::result_of(context);
  const bool is_cut_short = waiter->moved_bytes != 0 && result > 0 && result < arch::arguments_of(context)[2];
  return pc < end || (pc == end && arch::is_after_call(context) && (result == -EINTR || is_cut_short));
}

/// From 2.41 on, glibc makes every call that can be cancelled from one function, whose seventh argument is
/// the number. With threads, that goes through a bare routine that ends with the call.
long number_given_to_libc(const ucontext_t& context) {
  std::string_view version = gnu_get_libc_version();
  os::take_number(version);
  if (os::take_number(version) < 41 || !is_in_libc(arch::pc_of(context))) return -1;
  constexpr uint8_t return_instruction = 0xc3;
  const bool is_bare = *reinterpret_cast<const uint8_t*>(arch::pc_of(context)) == return_instruction;
  arch::Registers registers;
  arch::load_context(context, registers);
  for (unsigned frames = is_bare ? 2 : 1; frames > 0; --frames) {
    if (!leave_frames(registers, [](uintptr_t /*pc*/, uintptr_t /*callees_pc*/) { return true; })) return -1;
  }
  return *reinterpret_cast<const long*>(registers.values[arch::sp_register]);
}

long interrupted_number(const ucontext_t& context) {
  const uintptr_t pc = arch::pc_of(context);
  if (!os::is_readable(pc - arch::call_code_bytes) || !os::is_readable(pc - sizeof(uint64_t))) return -1;
  if (const long number = arch::finished_call(context); number >= 0) return number;
  const bool is_noted = wait_note.number >= 0 && wait_note.first_argument == arch::arguments_of(context)[0];
  return is_noted && is_in_libc(pc) ? wait_note.number : number_given_to_libc(context);
}

uint64_t mask_set_by(const CallKind& kind) {
  return kind.mask_address != 0 ? *reinterpret_cast<const uint64_t*>(kind.mask_address) : 0;
}

/// On a signal stack, another handler must still fit while this one waits.
bool has_room_to_wait(const ucontext_t& context) {
  const auto bottom = reinterpret_cast<uintptr_t>(context.uc_stack.ss_sp);
  const uintptr_t room_bytes = reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) - bottom;
  return room_bytes >= context.uc_stack.ss_size || room_bytes >= context.uc_stack.ss_size - room_bytes + 2048;
}

/// Makes `call` under the program's mask, so that the program's signals interrupt it as they would have.
/// Nothing means that another of the tracer's did.
[[gnu::noinline]] std::optional<long> try_call(Waiter& self, const SystemCall& call, uint64_t calls_mask) {
  if (os::verdict_on(call) != os::Verdict::allowed) return -ENOSYS;
  const uint64_t mask = self.signals.prepare_to_wait() | calls_mask;
  Waiter* const outer = std::exchange(waiter, &self);
  if (_setjmp(self.back) != 0) {
    waiter = outer;
    return std::nullopt;
  }
  static_assert(sizeof call == 7 * sizeof(long));
  const long result = arch::memlog_call_under_mask(&mask, &call.number);
  waiter = outer;
  return result;
}

/// `adjust` brings the call up to date before each try.
template <class Adjust>
long wait_out(Waiter& self, SystemCall call, uint64_t calls_mask, Adjust adjust) {
  while (!self.signals.deliver(calls_mask)) {
    adjust(call);
    if (const std::optional<long> result = try_call(self, call, calls_mask)) return *result;
  }
  return -EINTR;
}

long wait_until(Waiter& self, const SystemCall& call, const CallKind& kind, uint64_t deadline_ns) {
  timespec left{};
  return wait_out(self, call, mask_set_by(kind), [&](SystemCall& next) {
    const uint64_t left_ns = deadline_ns - std::min(deadline_ns, os::now_ns());
    left = {static_cast<time_t>(left_ns / 1'000'000'000), static_cast<long>(left_ns % 1'000'000'000)};
    const auto left_ms = static_cast<long>(std::min<uint64_t>((left_ns + 999'999) / 1'000'000, INT_MAX));
    next.arguments[static_cast<size_t>(kind.timeout_argument)] =
        kind.is_in_ms ? left_ms : os::as_argument(&left);
  });
}

/// Whether a transfer that has moved only some of its bytes would have waited for the rest.
bool would_have_waited(long descriptor) {
  struct stat status {};
  if ((os::call(SYS_fcntl, descriptor, F_GETFL) & O_NONBLOCK) != 0) return false;
  if (!os::stat(static_cast<int>(descriptor), status)) return false;
  if (!S_ISSOCK(status.st_mode)) return S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode);
  int type = 0;
  socklen_t size = sizeof type;
  return os::call(SYS_getsockopt, descriptor, SOL_SOCKET, SO_TYPE, &type, &size) == 0 && type == SOCK_STREAM;
}

long move_the_rest(Waiter& self, const SystemCall& call, long moved_bytes) {
  self.moved_bytes = moved_bytes;
  const long result = wait_out(self, call, 0, [&](SystemCall& next) {
    next.arguments[1] = call.arguments[1] + self.moved_bytes;
    next.arguments[2] = call.arguments[2] - self.moved_bytes;
  });
  return self.moved_bytes + std::max(result, 0L);
}

/// Waits until a socket with a timeout is ready, which is then true, or gives the call its failure.
bool await_socket(Waiter& self, const SystemCall& call, const CallKind& kind) {
  const uint64_t timeout_ns = socket_timeout_ns(call.arguments[0], kind);
  if (timeout_ns == 0 || !has_room_to_wait(self.context)) return !self.signals.deliver();
  pollfd file{static_cast<int>(call.arguments[0]), static_cast<short>(kind.sends ? POLLOUT : POLLIN), 0};
  const long ready = wait_until(self, {SYS_ppoll, {os::as_argument(&file), 1}}, {.timeout_argument = 2},
                                os::now_ns() + timeout_ns);
  if (ready == 0) arch::set_result(self.context, call.number == SYS_connect ? -EINPROGRESS : -EAGAIN);
  return ready != 0 && ready != -EINTR;
}

void resume_failed(Waiter& self, const SystemCall& call, const CallKind& kind, bool is_known_whole) {
  ucontext_t& context = self.context;
  if (kind.way == Way::restart && has_room_to_wait(context)) {
    const long result = wait_out(self, {SYS_restart_syscall}, 0, [](SystemCall& /*next*/) {});
    // An emulator has no such call.
    if (result != -ENOSYS) return arch::set_result(context, result);
  }
  if (!is_known_whole || kind.way == Way::unknown || call.number == SYS_restart_syscall) return;
  if ((kind.way == Way::restart || kind.way == Way::timed) && kind.timeout_argument >= 0) {
    // The call's own mask would let deferred signals in.
    if (!has_room_to_wait(context) || (kind.mask_address != 0 && self.signals.are_deferred())) return;
    // Without a note it can only be late, since a timeout must never come early.
    const bool is_noted = wait_note.began_ns != 0 && wait_note.first_argument == call.arguments[0];
    const uint64_t began_ns = is_noted ? wait_note.began_ns : os::now_ns();
    return arch::set_result(context, wait_until(self, call, kind, began_ns + timeout_ns(call, kind)));
  }
  const bool goes_on =
      kind.way == Way::transfer ? await_socket(self, call, kind) : !self.signals.deliver(mask_set_by(kind));
  if (goes_on) arch::repeat_call(context, call.number, call.arguments[0]);
}

/// Whether a thread that waits for the signals at `address` would take the tracer's for one of them.
bool would_take_signal(long address) {
  if (!os::is_readable(static_cast<uintptr_t>(address))) return true;
  return (*reinterpret_cast<const uint64_t*>(address) & os::mask_of(format::snapshot_signal)) != 0;
}

/// False if it is lost.
bool recover_first_argument(SystemCall& call, const WaitNote& known) {
  if (arch::keeps_first_argument) return true;
  const std::optional<long> first = known.number == call.number       ? known.first_argument
                                    : wait_note.number == call.number ? wait_note.first_argument
                                                                      : implied_first_argument(call);
  call.arguments[0] = first.value_or(0);
  return first.has_value();
}

}  // namespace

uintptr_t waiters_pc() { return reinterpret_cast<uintptr_t>(arch::memlog_call_under_mask_end); }

uintptr_t place_of_waiter() { return reinterpret_cast<uintptr_t>(&waiter); }

uint64_t NotedWait::now_ns() { return os::now_ns(); }

bool can_resume_exactly(const SystemCall& call, uintptr_t pc) {
  if (call.number == SYS_rt_sigtimedwait && would_take_signal(call.arguments[0])) return false;
  const CallKind kind = kind_of(call);
  switch (kind.way) {
    case Way::unknown: return false;
    case Way::repeat: return true;
    case Way::restart: return os::verdict_on({SYS_restart_syscall}) == os::Verdict::allowed;
    case Way::timed:
      return pc == waiters_pc() || (notes_times && is_in_libc(pc) && call.number != SYS_semtimedop &&
                                    call.number != SYS_io_getevents);
    case Way::transfer:
      return (kind.is_countable || !kind.wants_all) && socket_timeout_ns(call.arguments[0], kind) == 0;
  }
  return false;
}

const ucontext_t& programs_context(const ucontext_t& context) {
  return interrupts_waiter(context) ? waiter->context : context;
}

void resume_call(ucontext_t& context, const WaitNote& seen, uint64_t own_signals) {
  if (interrupts_waiter(context)) {
    if (arch::pc_of(context) == waiters_pc()) waiter->moved_bytes += std::max(arch::result_of(context), 0L);
    _longjmp(waiter->back, 1);
  }
  if (const long repeated = arch::repeated_call(context); repeated >= 0) {
    const bool can_fail = repeated == SYS_wait4 || repeated == SYS_waitid || repeated == seen.number ||
                          kind_of({repeated}).way == Way::transfer;
    if (!can_fail || !DueSignals(context, own_signals).deliver_interrupting()) return;
    arch::skip_call(context);
    arch::set_result(context, -EINTR);
    return arch::settle_interruption(context);
  }
  const long result = arch::result_of(context);
  if (!arch::is_after_call(context) || (result <= 0 && result != -EINTR)) return;

  SystemCall call{seen.number >= 0 ? seen.number : interrupted_number(context), arch::arguments_of(context)};
  const bool is_known_whole = recover_first_argument(call, seen);
  const CallKind kind = kind_of(call);
  if (result == -EINTR) {
    Waiter self{context, {context, own_signals}};
    resume_failed(self, call, kind, is_known_whole);
    // Or the next of our signals, which may be pending, would resume a call that one of the program's ended.
    arch::settle_interruption(context);
  } else if (is_known_whole && kind.is_countable && kind.wants_all && result < call.arguments[2] &&
             would_have_waited(call.arguments[0]) && has_room_to_wait(context)) {
    Waiter self{context, {context, own_signals}};
    arch::set_result(context, move_the_rest(self, call, result));
  }
}

}  // namespace memlog::snapshot
