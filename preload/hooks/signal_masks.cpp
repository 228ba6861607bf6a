// Every call that reads, changes, saves or brings back a thread's signal mask. os/bus_mask.h says why.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include <csetjmp>

#include "arch/forwarding.h"
#include "hooks/next.h"
#include "os/bus_mask.h"
#include "snapshot/resume.h"

namespace {

using memlog::next;
using memlog::snapshot::NotedWait;
namespace os = memlog::os;

void before_change_to(const sigset_t& mask) {
  os::restore_bus_block();
  if (os::has_bus(mask)) os::uncheck_bus();
}

void before_any_change() {
  os::restore_bus_block();
  os::uncheck_bus();
}

void before_saving_if(int saves_mask) {
  if (saves_mask != 0) os::restore_bus_block();
}

void before_jump(const void* target) {
  const auto& buffer = *static_cast<const __jmp_buf_tag*>(target);
  if (buffer.__mask_was_saved != 0) before_change_to(buffer.__saved_mask);
}

void before_switch(const void* target) {
  if (target != nullptr) before_change_to(static_cast<const ucontext_t*>(target)->uc_sigmask);
}

/// Signal handlers run under `mask` during the wait. It is not read, as only the kernel checks the pointer.
template <class Wait>
int wait_under(const sigset_t* mask, Wait wait) {
  if (mask == nullptr) return wait();
  const os::BusMask::State earlier = os::bus_mask.state;
  before_any_change();
  const int result = wait();
  os::uncheck_bus();
  if (earlier == os::BusMask::State::open) os::bus_mask.state = earlier;
  return result;
}

}  // namespace

#define MEMLOG_HOOK_BEFORE(name, action)                                                     \
  extern "C" [[gnu::used]] void* memlog_before_##name([[maybe_unused]] const void* first,    \
                                                      [[maybe_unused]] const void* second) { \
    action;                                                                                  \
    return reinterpret_cast<void*>(next().name);                                             \
  }                                                                                          \
  MEMLOG_FORWARD(name, memlog_before_##name)

MEMLOG_HOOK_BEFORE(__sigsetjmp, before_saving_if(static_cast<int>(reinterpret_cast<intptr_t>(second))))
MEMLOG_HOOK_BEFORE(getcontext, os::restore_bus_block())
// The child shares the thread's variables, and not its mask.
MEMLOG_HOOK_BEFORE(vfork, os::restore_bus_block())

MEMLOG_HOOK_BEFORE(longjmp, before_jump(first))
MEMLOG_HOOK_BEFORE(_longjmp, before_jump(first))
MEMLOG_HOOK_BEFORE(siglongjmp, before_jump(first))
MEMLOG_HOOK_BEFORE(__longjmp_chk, before_jump(first))
MEMLOG_HOOK_BEFORE(setcontext, before_switch(first))
MEMLOG_HOOK_BEFORE(swapcontext, before_switch(second))

MEMLOG_HOOK_BEFORE(sigblock, before_any_change())
MEMLOG_HOOK_BEFORE(sigsetmask, before_any_change())
MEMLOG_HOOK_BEFORE(siggetmask, os::restore_bus_block())
MEMLOG_HOOK_BEFORE(sighold, before_any_change())
MEMLOG_HOOK_BEFORE(sigrelse, before_any_change())
MEMLOG_HOOK_BEFORE(__xpg_sigpause, before_any_change())

extern "C" {

MEMLOG_EXPORT int pthread_sigmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return os::change_programs_mask(next().pthread_sigmask, how, set, previous);
}

MEMLOG_EXPORT int sigprocmask(int how, const sigset_t* set, sigset_t* previous) noexcept {
  return os::change_programs_mask(next().sigprocmask, how, set, previous);
}

MEMLOG_EXPORT int sigsuspend(const sigset_t* mask) {
  const NotedWait noted(SYS_rt_sigsuspend, reinterpret_cast<long>(mask));
  return wait_under(mask, [=] { return next().sigsuspend(mask); });
}

MEMLOG_EXPORT int ppoll(pollfd* files, nfds_t count, const timespec* timeout, const sigset_t* mask) {
  const NotedWait noted(SYS_ppoll, reinterpret_cast<long>(files));
  return wait_under(mask, [=] { return next().ppoll(files, count, timeout, mask); });
}

MEMLOG_EXPORT int __ppoll_chk(pollfd* files, nfds_t count, const timespec* timeout, const sigset_t* mask,
                              size_t size) {
  const NotedWait noted(SYS_ppoll, reinterpret_cast<long>(files));
  return wait_under(mask, [=] { return next().__ppoll_chk(files, count, timeout, mask, size); });
}

MEMLOG_EXPORT int pselect(int count, fd_set* reads, fd_set* writes, fd_set* errors, const timespec* timeout,
                          const sigset_t* mask) {
  const NotedWait noted(SYS_pselect6, count);
  return wait_under(mask, [=] { return next().pselect(count, reads, writes, errors, timeout, mask); });
}

MEMLOG_EXPORT int epoll_pwait(int poll, epoll_event* events, int count, int timeout_ms,
                              const sigset_t* mask) {
  const NotedWait noted(SYS_epoll_pwait, poll, timeout_ms > 0);
  return wait_under(mask, [=] { return next().epoll_pwait(poll, events, count, timeout_ms, mask); });
}

MEMLOG_EXPORT int epoll_pwait2(int poll, epoll_event* events, int count, const timespec* timeout,
                               const sigset_t* mask) {
  const NotedWait noted(SYS_epoll_pwait2, poll, timeout != nullptr);
  return wait_under(mask, [=] { return next().epoll_pwait2(poll, events, count, timeout, mask); });
}

}  // extern "C"
