// A killed process can't log its own end, but its parent learns of it here. Otherwise the blocks of every
// worker that was killed and replaced would stay on the timeline, and add up to a peak that never was.
#include <sys/wait.h>

#include "hooks/next.h"
#include "recorder/process.h"

namespace {

using memlog::next;

template <class Wait>
pid_t noting_kill(int* status, Wait wait) {
  int unwanted = 0;
  if (status == nullptr) status = &unwanted;
  const pid_t child = wait(status);
  if (child > 0 && WIFSIGNALED(*status)) memlog::record_killed_child(static_cast<uint32_t>(child));
  return child;
}

}  // namespace

extern "C" {

MEMLOG_EXPORT pid_t wait(int* status) {
  return noting_kill(status, [](int* result) { return next().wait(result); });
}

MEMLOG_EXPORT pid_t waitpid(pid_t pid, int* status, int options) {
  return noting_kill(status, [=](int* result) { return next().waitpid(pid, result, options); });
}

MEMLOG_EXPORT pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return noting_kill(status, [=](int* result) { return next().wait3(result, options, usage); });
}

MEMLOG_EXPORT pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  return noting_kill(status, [=](int* result) { return next().wait4(pid, result, options, usage); });
}

MEMLOG_EXPORT int waitid(idtype_t kind, id_t id, siginfo_t* info, int options) {
  const int result = next().waitid(kind, id, info, options);
  const bool was_killed = result == 0 && info != nullptr && info->si_pid > 0 &&
                          (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED);
  if (was_killed) memlog::record_killed_child(static_cast<uint32_t>(info->si_pid));
  return result;
}

}  // extern "C"
