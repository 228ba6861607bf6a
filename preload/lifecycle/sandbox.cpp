#include "lifecycle/sandbox.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>

#include <algorithm>

#include "log/log_file.h"
#include "os/system_call.h"
#include "recorder/process.h"
#include "snapshot/triggers.h"

namespace memlog {
namespace {

using os::SystemCall;
using os::Verdict;

/// A pointer, a size or a descriptor of the tracer's.
constexpr long some = 1023;

/// Recording can't go on without these. The vDSO may make the last, where no guard is.
constexpr SystemCall essential_calls[] = {
    {SYS_rt_sigprocmask, {SIG_BLOCK, some, some, 8}},
    {SYS_rt_sigprocmask, {SIG_UNBLOCK, some, 0, 8}},
    {SYS_rt_sigprocmask, {SIG_SETMASK, some, 0, 8}},
    {SYS_getpid},
    {SYS_gettid},
    {SYS_fstat, {some, some}},
    {SYS_pwrite64, {some, some, some, some}},
    {SYS_mmap, {0, some, PROT_READ | PROT_WRITE, MAP_SHARED, some, some}},
    {SYS_mmap, {0, some, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1}},
    {SYS_munmap, {some, some}},
    {SYS_clock_gettime, {CLOCK_MONOTONIC, some}},
};

/// And these, if there are CPU samples.
constexpr SystemCall sampling_calls[] = {{SYS_rt_sigreturn},
                                         {SYS_clock_gettime, {CLOCK_THREAD_CPUTIME_ID, some}}};

/// The others that a tracer makes in a process that joins a run.
constexpr SystemCall other_calls[] = {
    {SYS_rt_sigaction, {SIGBUS, some, some, 8}},
    {SYS_madvise, {some, some, MADV_WIPEONFORK}},
    {SYS_madvise, {some, some, MADV_POPULATE_WRITE}},
    {SYS_madvise, {some, some, MADV_NOHUGEPAGE}},
    {SYS_madvise, {some, some, MADV_DONTNEED}},
    {SYS_fcntl, {some, F_GETFL}},
    {SYS_fcntl, {some, F_SETFD}},
    {SYS_prctl, {PR_GET_NAME, some}},
    {SYS_prlimit64, {0, RLIMIT_FSIZE, 0, some}},
    {SYS_openat, {AT_FDCWD, some, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY}},
    {SYS_newfstatat},
    {SYS_readlinkat},
    {SYS_read},
    {SYS_pread64},
    {SYS_close},
    {SYS_fstatfs},
    {SYS_getppid},
    {SYS_tgkill},
    {SYS_clock_getres},
    {SYS_getrusage},
};

/// And those with which it makes a log of its own.
constexpr SystemCall placing_calls[] = {{SYS_flock},  {SYS_renameat2}, {SYS_renameat},
                                        {SYS_linkat}, {SYS_unlinkat},  {SYS_uname}};

}  // namespace

os::KnownFilter* prepare_for_filter(std::span<const sock_filter> filter) {
  const auto is_refused = [=](const SystemCall& call) {
    return os::verdict_of(filter, call) != Verdict::allowed;
  };
  if (std::ranges::any_of(essential_calls, is_refused) ||
      (settings.cpu_hz != 0 && std::ranges::any_of(sampling_calls, is_refused)))
    stop_for_sandbox();
  if (is_refused({SYS_rt_sigreturn})) snapshot::stop();
  os::KnownFilter* known = os::add_filter(filter);
  if (known == nullptr && is_tracing()) log::file.lose(format::loss_no_memory);
  return known;
}

void stop_for_sandbox() {
  if (!is_tracing()) return;
  log::file.lose(format::loss_sandboxed);
  // Time for other threads to finish the events that they have begun.
  constexpr timespec pause{0, 10'000'000};
  if (__libc_single_threaded == 0) os::call(SYS_nanosleep, &pause, nullptr);
}

bool can_next_program_be_traced() {
  const auto is_fatal = [](const SystemCall& call) { return os::verdict_on(call) == Verdict::fatal; };
  if (log::is_per_process(settings.file.view()) && std::ranges::any_of(placing_calls, is_fatal)) return false;
  return std::ranges::none_of(essential_calls, is_fatal) && std::ranges::none_of(other_calls, is_fatal);
}

}  // namespace memlog
