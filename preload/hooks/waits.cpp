// The waits that a snapshot's signal can interrupt, and that it can't resume from their registers alone.
#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>

#include "hooks/next.h"
#include "snapshot/resume.h"

using memlog::next;
using memlog::snapshot::NotedWait;

extern "C" {

#ifdef SYS_epoll_wait

MEMLOG_EXPORT int epoll_wait(int poll, epoll_event* events, int count, int timeout_ms) {
  if (!memlog::snapshot::notes_times) return next().epoll_wait(poll, events, count, timeout_ms);
  const NotedWait noted(SYS_epoll_wait, poll, timeout_ms > 0);
  return next().epoll_wait(poll, events, count, timeout_ms);
}

#else

// Here the result takes the register of the first argument.

MEMLOG_EXPORT int epoll_wait(int poll, epoll_event* events, int count, int timeout_ms) {
  const NotedWait noted(SYS_epoll_pwait, poll, timeout_ms > 0);
  return next().epoll_wait(poll, events, count, timeout_ms);
}

MEMLOG_EXPORT int poll(pollfd* files, nfds_t count, int timeout_ms) {
  const NotedWait noted(SYS_ppoll, reinterpret_cast<long>(files));
  return next().poll(files, count, timeout_ms);
}

MEMLOG_EXPORT int select(int count, fd_set* reads, fd_set* writes, fd_set* errors, timeval* timeout) {
  const NotedWait noted(SYS_pselect6, count);
  return next().select(count, reads, writes, errors, timeout);
}

#endif

}  // extern "C"
