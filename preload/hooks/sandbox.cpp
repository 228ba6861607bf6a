// The calls by which a program restricts itself. The C library has no function for seccomp, so programs and
// libseccomp use `syscall`.
#include "lifecycle/sandbox.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdarg>

#include "hooks/next.h"
#include "os/memory.h"
#include "os/system_call.h"
#include "recorder/endings.h"
#include "recorder/process.h"
#include "snapshot/resume.h"
#include "snapshot/triggers.h"

namespace {

using memlog::next;
namespace os = memlog::os;

bool is_readable(const void* start, size_t size_bytes) {
  // Under an earlier filter the kernel may be past asking, and only the usual probe, null, is told apart.
  if (os::verdict_on({SYS_rt_sigprocmask, {-1}}) != os::Verdict::allowed) return start != nullptr;
  const auto first = reinterpret_cast<uintptr_t>(start);
  return os::is_readable(first) && os::is_readable(first + size_bytes - sizeof(uint64_t));
}

/// Empty for what the kernel will refuse. Programs probe for seccomp with a null pointer.
std::span<const sock_filter> filter_at(long address) {
  const auto* program = reinterpret_cast<const sock_fprog*>(address);
  if (!is_readable(program, sizeof *program) || program->len == 0 || program->len > BPF_MAXINSNS) return {};
  const std::span<const sock_filter> filter(program->filter, program->len);
  return is_readable(filter.data(), filter.size_bytes()) ? filter : std::span<const sock_filter>();
}

/// Besides allowing only these calls, strict mode forbids reading the CPU's counter.
void prepare_for_strict_mode() {
  static constexpr sock_filter only_write[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_THREAD),
  };
  memlog::prepare_for_filter(only_write);
}

template <class Install>
long installing_filter(long address, Install install) {
  const std::span<const sock_filter> filter = filter_at(address);
  os::KnownFilter* known = !filter.empty() ? memlog::prepare_for_filter(filter) : nullptr;
  const long result = install();
  if (result < 0 && known != nullptr) os::drop_filter(*known);
  return result;
}

bool may_fork(long number) {
#ifdef SYS_fork
  if (number == SYS_fork) return true;
#endif
  return number == SYS_clone || number == SYS_clone3;
}

template <class Real>
long around_prctl(long option, long first, long second, Real real) {
  if (option == PR_SET_SECCOMP && first == SECCOMP_MODE_FILTER) return installing_filter(second, real);
  if (option == PR_SET_SECCOMP && first == SECCOMP_MODE_STRICT) prepare_for_strict_mode();
  if (option == PR_SET_TSC && first == PR_TSC_SIGSEGV) memlog::stop_for_sandbox();
  const long result = real();
  if (option == PR_SET_PDEATHSIG && result == 0) memlog::record_parent_death_signal(static_cast<int>(first));
  return result;
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int prctl(int option, ...) noexcept {
  va_list rest;
  va_start(rest, option);
  const long a[] = {va_arg(rest, long), va_arg(rest, long), va_arg(rest, long), va_arg(rest, long)};
  va_end(rest);
  const auto real = next().prctl;
  return static_cast<int>(around_prctl(option, static_cast<int>(a[0]), a[1],
                                       [&] { return real(option, a[0], a[1], a[2], a[3]); }));
}

MEMLOG_EXPORT long syscall(long number, ...) noexcept {
  va_list rest;
  va_start(rest, number);
  const long a[] = {va_arg(rest, long), va_arg(rest, long), va_arg(rest, long),
                    va_arg(rest, long), va_arg(rest, long), va_arg(rest, long)};
  va_end(rest);
  const auto real = [&, function = next().syscall] {
    return function(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  };
  const auto first = static_cast<int>(a[0]);
  const auto second = static_cast<int>(a[1]);
  if (number == SYS_prctl) return around_prctl(first, second, a[2], real);
  if (number == SYS_seccomp && first == SECCOMP_SET_MODE_FILTER) return installing_filter(a[2], real);
  // libseccomp probes for the call with a flag that strict mode refuses.
  if (number == SYS_seccomp && first == SECCOMP_SET_MODE_STRICT && second == 0 && a[2] == 0)
    prepare_for_strict_mode();
  if (number == SYS_exit_group) {
    memlog::snapshot::take_at_exit();
    memlog::record_exit();
  }
  if (may_fork(number)) memlog::snapshot::note_fork();
  if (number == SYS_rt_sigprocmask) {
    os::restore_bus_block();
    os::uncheck_bus();
  }
  const memlog::snapshot::NotedWait noted(number, a[0],
                                          number == SYS_epoll_pwait || number == SYS_epoll_pwait2);
  return real();
}

}  // extern "C"
