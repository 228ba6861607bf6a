// The calls by which a process learns of another's end.
#include <sys/wait.h>

#include "hooks/next.h"
#include "recorder/endings.h"

namespace {

using memlog::next;

template <class Wait>
pid_t noting_end(int* status, Wait wait) {
  int unwanted = 0;
  if (status == nullptr) status = &unwanted;
  const pid_t child = wait(status);
  if (child > 0 && (WIFEXITED(*status) || WIFSIGNALED(*status)))
    memlog::record_child_end(static_cast<uint32_t>(child), *status);
  return child;
}

}  // namespace

extern "C" {

MEMLOG_EXPORT pid_t wait(int* status) {
  return noting_end(status, [](int* result) { return next().wait(result); });
}

MEMLOG_EXPORT pid_t waitpid(pid_t pid, int* status, int options) {
  return noting_end(status, [=](int* result) { return next().waitpid(pid, result, options); });
}

MEMLOG_EXPORT pid_t wait3(int* status, int options, rusage* usage) noexcept {
  return noting_end(status, [=](int* result) { return next().wait3(result, options, usage); });
}

MEMLOG_EXPORT pid_t wait4(pid_t pid, int* status, int options, rusage* usage) noexcept {
  return noting_end(status, [=](int* result) { return next().wait4(pid, result, options, usage); });
}

MEMLOG_EXPORT int waitid(idtype_t kind, id_t id, siginfo_t* info, int options) {
  const int result = next().waitid(kind, id, info, options);
  if (result != 0 || info == nullptr || info->si_pid <= 0) return result;
  const auto child = static_cast<uint32_t>(info->si_pid);
  if (info->si_code == CLD_EXITED) memlog::record_child_end(child, W_EXITCODE(info->si_status, 0));
  if (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED)
    memlog::record_child_end(child, W_EXITCODE(0, info->si_status));
  return result;
}

}  // extern "C"
