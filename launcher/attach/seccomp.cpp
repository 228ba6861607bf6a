#include "launcher/attach/seccomp.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstddef>
#include <cstring>
#include <set>

#include "launcher/attach/threads.h"

namespace memlog::launcher {
namespace {

struct Call {
  const char* name;
  long number;
  long arguments[6] = {};
};

/// A pointer, a size or a descriptor.
constexpr long some = 1023;
constexpr long from_file = MAP_PRIVATE | MAP_DENYWRITE;
constexpr long anonymous = MAP_PRIVATE | MAP_ANONYMOUS;

/// Those of the loader, and of the tracer before it has copies of the filters or can't do without. It guards
/// its other calls by itself.
constexpr Call needed_calls[] = {
    {"getpid", SYS_getpid},
    {"gettid", SYS_gettid},
    {"rt_sigreturn", SYS_rt_sigreturn},
    {"rt_sigprocmask", SYS_rt_sigprocmask, {SIG_BLOCK, some, some, 8}},
    {"rt_sigprocmask", SYS_rt_sigprocmask, {SIG_SETMASK, some, 0, 8}},
    {"rt_sigaction", SYS_rt_sigaction, {SIGBUS, some, some, 8}},
    {"futex", SYS_futex, {some, FUTEX_WAIT_PRIVATE, 2}},
    {"futex", SYS_futex, {some, FUTEX_WAKE_PRIVATE, 1}},
    {"memfd_create", SYS_memfd_create, {some, MFD_CLOEXEC}},
    {"read", SYS_read, {3, some, some}},
    {"pread64", SYS_pread64, {3, some, some, some}},
    {"pwrite64", SYS_pwrite64, {some, some, some, some}},
    {"fstat", SYS_fstat, {some, some}},
    {"newfstatat", SYS_newfstatat, {3, some, some, AT_EMPTY_PATH}},
    {"close", SYS_close, {3}},
    {"fcntl", SYS_fcntl, {3, F_DUPFD_CLOEXEC, some}},
    {"brk", SYS_brk, {some}},
    {"mmap", SYS_mmap, {0, some, PROT_READ, from_file, 3}},
    {"mmap of code", SYS_mmap, {some, some, PROT_READ | PROT_EXEC, from_file | MAP_FIXED, 3, some}},
    {"mmap of code", SYS_mmap, {some, some, PROT_READ | PROT_EXEC, anonymous, -1}},
    {"mmap", SYS_mmap, {some, some, PROT_READ | PROT_WRITE, from_file | MAP_FIXED, 3, some}},
    {"mmap", SYS_mmap, {some, some, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1}},
    {"mmap", SYS_mmap, {0, some, PROT_READ | PROT_WRITE, anonymous, -1}},
    {"mmap", SYS_mmap, {0, some, PROT_READ | PROT_WRITE, MAP_SHARED, some, some}},
    {"mprotect", SYS_mprotect, {some, some, PROT_READ}},
    {"munmap", SYS_munmap, {some, some}},
    {"madvise", SYS_madvise, {some, some, MADV_DONTNEED}},
    {"madvise", SYS_madvise, {some, some, MADV_WIPEONFORK}},
    {"madvise", SYS_madvise, {some, some, MADV_NOHUGEPAGE}},
    {"madvise", SYS_madvise, {some, some, MADV_POPULATE_WRITE}},
    {"socketpair", SYS_socketpair, {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, some}},
    {"recvmsg", SYS_recvmsg, {some, some, MSG_DONTWAIT | MSG_CMSG_CLOEXEC}},
    {"clock_gettime", SYS_clock_gettime, {CLOCK_MONOTONIC, some}},
};

long install(const sock_filter* instructions, size_t count) {
  const sock_fprog program{static_cast<uint16_t>(count), const_cast<sock_filter*>(instructions)};
  return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &program);
}

/// Makes each call under the filter, and counts those that it survives. None is carried out: another filter
/// fails them all, and of two filters' verdicts the kernel takes the harsher.
[[noreturn]] void try_calls(const std::string& filter, volatile size_t& survived) {
  static constexpr sock_filter fail_all[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_seccomp, 2, 0),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  std::vector<sock_filter> theirs(filter.size() / sizeof(sock_filter));
  filter.copy(reinterpret_cast<char*>(theirs.data()), filter.size());
  prctl(PR_SET_DUMPABLE, 0);
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (install(fail_all, std::size(fail_all)) != 0 ||
      (!theirs.empty() && install(theirs.data(), theirs.size()) != 0))
    _exit(1);
  for (const Call& call : needed_calls) {
    const long* a = call.arguments;
    syscall(call.number, a[0], a[1], a[2], a[3], a[4], a[5]);
    survived = survived + 1;
  }
  _exit(0);
}

/// An empty filter stands for those that we have ourselves.
void require_harmless(const std::string& filter) {
  void* shared = mmap(nullptr, sizeof(size_t), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  const pid_t child = shared != MAP_FAILED ? fork() : -1;
  if (child < 0)
    throw Obstacle(fmt::format("its seccomp filter could not be tried: {}", std::strerror(errno)));
  if (child == 0) try_calls(filter, *static_cast<volatile size_t*>(shared));
  waitpid(child, nullptr, 0);
  const size_t survived = *static_cast<size_t*>(shared);
  munmap(shared, sizeof(size_t));
  if (survived == std::size(needed_calls)) return;
  throw Obstacle(
      fmt::format("its seccomp filter would kill it for {}, which attaching needs. Allow that call, or start "
                  "it under memlog",
                  needed_calls[survived].name));
}

}  // namespace

std::vector<std::string> require_harmless_filters(pid_t pid) {
  std::set<std::string> filters;
  const TaskStatus own(getpid());
  for (const pid_t tid : threads_of(pid)) {
    const TaskStatus status(tid);
    if (status.number("Seccomp") == SECCOMP_MODE_DISABLED) continue;
    if (status.number("Seccomp") == SECCOMP_MODE_STRICT)
      throw Obstacle("it is in seccomp's strict mode, which would kill it for any call of the tracer's");
    Threads threads(pid);
    const Thread* thread = threads.stop(tid);
    const auto known = thread != nullptr ? thread->seccomp_filters() : std::nullopt;
    if (known) {
      filters.insert(known->begin(), known->end());
    } else if (own.number("Seccomp") != SECCOMP_MODE_DISABLED &&
               status.number("Seccomp_filters") <= own.number("Seccomp_filters")) {
      filters.insert("");  // It has added none to its container's, which are ours too.
    } else if (TaskStatus(tid).is_alive()) {
      throw Obstacle(
          "it has a seccomp filter that might kill it, and reading that needs CAP_SYS_ADMIN. Run memlog as "
          "root, "
          "outside any container");
    }
  }
  for (const std::string& filter : filters) require_harmless(filter);
  filters.erase("");
  return {filters.begin(), filters.end()};
}

}  // namespace memlog::launcher
