#include "snapshot/call_kinds.h"

#include <linux/futex.h>
#include <sys/socket.h>
#include <sys/time.h>

#include "arch/interrupted.h"
#include "os/clock.h"
#include "os/system_call.h"

namespace memlog::snapshot {
namespace {

using Way = CallKind::Way;

CallKind timed_by(const os::SystemCall& call, int8_t argument, Way way) {
  const bool has_timeout = call.arguments[static_cast<size_t>(argument)] != 0;
  return {.way = has_timeout ? way : Way::repeat, .timeout_argument = argument};
}

CallKind timed_in_ms_by(const os::SystemCall& call, int8_t argument, Way way) {
  const bool has_timeout = static_cast<int>(call.arguments[static_cast<size_t>(argument)]) >= 0;
  return {.way = has_timeout ? way : Way::repeat, .timeout_argument = argument, .is_in_ms = true};
}

CallKind under_mask(CallKind kind, long mask) {
  kind.mask_address = mask;
  return kind;
}

CallKind sending(bool is_countable, long flags) {
  return {.way = Way::transfer,
          .sends = true,
          .is_countable = is_countable,
          .wants_all = (flags & MSG_DONTWAIT) == 0};
}

CallKind receiving(bool is_countable, long flags) {
  return {.way = Way::transfer,
          .is_countable = is_countable && (flags & MSG_PEEK) == 0,
          .wants_all = (flags & (MSG_WAITALL | MSG_DONTWAIT)) == MSG_WAITALL};
}

CallKind kind_of_futex(const os::SystemCall& call) {
  const long operation = call.arguments[1] & FUTEX_CMD_MASK;
  if (operation == FUTEX_WAIT) return timed_by(call, 3, Way::restart);
  // Its deadline is fixed, but where its address is lost only the kernel can go on with it.
  if (operation == FUTEX_WAIT_BITSET && !arch::keeps_first_argument && call.arguments[3] != 0)
    return {.way = Way::restart};
  return {.way = Way::repeat};
}

}  // namespace

CallKind kind_of(const os::SystemCall& call) {
  const auto& a = call.arguments;
  switch (call.number) {
#ifdef SYS_poll
    case SYS_pause:
    case SYS_select: return {.way = Way::repeat};
    case SYS_poll: return timed_in_ms_by(call, 2, Way::restart);
    case SYS_epoll_wait: return timed_in_ms_by(call, 3, Way::timed);
#endif
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_fcntl:
    case SYS_openat:
    case SYS_msgrcv:
    case SYS_msgsnd:
    case SYS_semop:
    case SYS_mq_timedreceive:
    case SYS_mq_timedsend: return {.way = Way::repeat};
    case SYS_rt_sigsuspend: return under_mask({.way = Way::repeat}, a[0]);
    case SYS_ppoll: return under_mask({.way = Way::repeat}, a[3]);
    case SYS_pselect6:
      return under_mask({.way = Way::repeat}, a[5] != 0 ? *reinterpret_cast<const long*>(a[5]) : 0);
    case SYS_restart_syscall: return {.way = Way::restart};
    case SYS_futex: return kind_of_futex(call);
    case SYS_nanosleep: return timed_by(call, 0, a[0] == a[1] ? Way::repeat : Way::restart);
    case SYS_clock_nanosleep:
      return timed_by(call, 2, (a[1] & TIMER_ABSTIME) != 0 || a[2] == a[3] ? Way::repeat : Way::restart);
    case SYS_epoll_pwait: return under_mask(timed_in_ms_by(call, 3, Way::timed), a[4]);
    case SYS_epoll_pwait2: return under_mask(timed_by(call, 3, Way::timed), a[4]);
    case SYS_rt_sigtimedwait: return timed_by(call, 2, Way::timed);
    case SYS_semtimedop: return timed_by(call, 3, Way::timed);
    case SYS_io_getevents: return timed_by(call, 4, Way::timed);
    case SYS_read:
    case SYS_readv:
    case SYS_accept:
    case SYS_accept4: return receiving(false, 0);
    case SYS_recvfrom: return receiving(true, a[3]);
    case SYS_recvmsg: return receiving(false, a[2]);
    case SYS_write: return sending(true, 0);
    case SYS_sendto: return sending(true, a[3]);
    case SYS_writev:
    case SYS_sendfile: return sending(false, 0);
    case SYS_sendmsg: return sending(false, a[2]);
    case SYS_connect: return sending(false, MSG_DONTWAIT);
    default: return {};
  }
}

uint64_t timeout_ns(const os::SystemCall& call, const CallKind& kind) {
  constexpr time_t longest_s = time_t{1} << 32;
  const long timeout = call.arguments[static_cast<size_t>(kind.timeout_argument)];
  if (kind.is_in_ms) return uint64_t{static_cast<uint32_t>(timeout)} * 1'000'000;
  const auto& time = *reinterpret_cast<const timespec*>(timeout);
  return os::to_ns({time.tv_sec < longest_s ? time.tv_sec : longest_s, time.tv_nsec});
}

uint64_t socket_timeout_ns(long descriptor, const CallKind& kind) {
  timeval timeout{};
  socklen_t size = sizeof timeout;
  os::call(SYS_getsockopt, descriptor, SOL_SOCKET, kind.sends ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout, &size);
  return os::to_ns({timeout.tv_sec, timeout.tv_usec * 1000});
}

std::optional<long> implied_first_argument(const os::SystemCall& call) {
  const auto& a = call.arguments;
  if (call.number == SYS_ppoll && a[1] == 0) return 0;
  if (call.number == SYS_pselect6 && a[1] == 0 && a[2] == 0 && a[3] == 0) return 0;
  if (call.number != SYS_clock_nanosleep) return std::nullopt;
  // No machine has been up since 2001.
  constexpr time_t earliest_date_s = 1'000'000'000;
  return reinterpret_cast<const timespec*>(a[2])->tv_sec >= earliest_date_s ? CLOCK_REALTIME
                                                                            : CLOCK_MONOTONIC;
}

}  // namespace memlog::snapshot
