// The kernel refuses mlockall if all that is mapped exceeds RLIMIT_MEMLOCK, whoever mapped it.
#include "os/memory_locks.h"

#include <sys/mman.h>

#include <cerrno>

#include "hooks/next.h"
#include "os/own_mappings.h"
#include "recorder/process.h"

extern "C" MEMLOG_EXPORT int mlockall(int flags) noexcept {
  const auto real = memlog::next().mlockall;
  if ((flags & MCL_FUTURE) != 0) memlog::os::OwnMapping::avoid_locking();
  const int saved_errno = errno;
  if (real(flags) == 0) {
    if ((flags & MCL_CURRENT) != 0 && memlog::is_tracing()) memlog::os::unlock_own_memory();
    return 0;
  }
  if (errno != ENOMEM || !memlog::os::lock_programs_memory(flags)) return -1;
  errno = saved_errno;
  return 0;
}
