// The functions that the program would have called without the tracer. Finding them starts the tracer.
#pragma once

#include <poll.h>
#include <pthread.h>
#include <spawn.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/select.h>
#include <sys/types.h>
#include <sys/wait.h>
#include <threads.h>

#include <csignal>
#include <cstddef>
#include <cstdio>

#include "os/loaded_modules.h"

/// Marks a hook. Nothing else is exported.
#define MEMLOG_EXPORT [[gnu::visibility("default")]]

namespace memlog {

// clang-format off
#define MEMLOG_NEXT_FUNCTIONS(X)                                                                     \
  X(void*, calloc, size_t, size_t)                                                                   \
  X(void*, realloc, void*, size_t)                                                                   \
  X(int, posix_memalign, void**, size_t, size_t)                                                     \
  X(void*, aligned_alloc, size_t, size_t)                                                            \
  X(void*, memalign, size_t, size_t)                                                                 \
  X(void*, valloc, size_t)                                                                           \
  X(void*, pvalloc, size_t)                                                                          \
  X(void*, __libc_malloc, size_t)                                                                    \
  X(void, __libc_free, void*)                                                                        \
  X(void*, __libc_calloc, size_t, size_t)                                                            \
  X(void*, __libc_realloc, void*, size_t)                                                            \
  X(void*, __libc_memalign, size_t, size_t)                                                          \
  X(void*, __libc_valloc, size_t)                                                                    \
  X(void*, __libc_pvalloc, size_t)                                                                   \
  X(void*, dlopen, const char*, int)                                                                 \
  X(void*, dlmopen, long, const char*, int)                                                          \
  X(void*, sbrk, intptr_t)                                                                           \
  X(void*, __sbrk, intptr_t)                                                                         \
  X(void*, mmap, void*, size_t, int, int, int, off_t)                                                \
  X(int, munmap, void*, size_t)                                                                      \
  X(void*, mremap, void*, size_t, size_t, int, ...)                                                  \
  X(int, mlockall, int)                                                                              \
  X(int, mprotect, void*, size_t, int)                                                               \
  X(int, pkey_mprotect, void*, size_t, int, int)                                                     \
  X(void*, shmat, int, const void*, int)                                                             \
  X(int, shmdt, const void*)                                                                         \
  X(int, execve, const char*, char* const*, char* const*)                                            \
  X(int, execv, const char*, char* const*)                                                           \
  X(int, execvp, const char*, char* const*)                                                          \
  X(int, execvpe, const char*, char* const*, char* const*)                                           \
  X(int, fexecve, int, char* const*, char* const*)                                                   \
  X(int, execveat, int, const char*, char* const*, char* const*, int)                                \
  X(int, posix_spawn, pid_t*, const char*, const posix_spawn_file_actions_t*,                        \
    const posix_spawnattr_t*, char* const*, char* const*)                                            \
  X(int, posix_spawnp, pid_t*, const char*, const posix_spawn_file_actions_t*,                       \
    const posix_spawnattr_t*, char* const*, char* const*)                                            \
  X(int, system, const char*)                                                                        \
  X(int, pclose, FILE*)                                                                              \
  X(int, setns, int, int)                                                                            \
  X(FILE*, popen, const char*, const char*)                                                          \
  X(pid_t, _Fork, void)                                                                              \
  X(int, clone, int (*)(void*), void*, int, void*, ...)                                              \
  X(pid_t, wait, int*)                                                                               \
  X(pid_t, waitpid, pid_t, int*, int)                                                                \
  X(pid_t, wait3, int*, int, rusage*)                                                                \
  X(pid_t, wait4, pid_t, int*, int, rusage*)                                                         \
  X(int, waitid, idtype_t, id_t, siginfo_t*, int)                                                    \
  X(int, daemon, int, int)                                                                           \
  X(void, _exit, int)                                                                                \
  X(int, pthread_create, pthread_t*, const pthread_attr_t*, void* (*)(void*), void*)                 \
  X(int, thrd_create, thrd_t*, thrd_start_t, void*)                                                  \
  X(int, pthread_setname_np, pthread_t, const char*)                                                 \
  X(int, close, int)                                                                                 \
  X(int, close_range, unsigned, unsigned, int)                                                       \
  X(void, closefrom, int)                                                                            \
  X(int, fcntl, int, int, ...)                                                                       \
  X(int, dup, int)                                                                                   \
  X(int, dup2, int, int)                                                                             \
  X(int, dup3, int, int, int)                                                                        \
  X(int, sigaction, int, const struct sigaction*, struct sigaction*)                                 \
  X(sighandler_t, signal, int, sighandler_t)                                                         \
  X(sighandler_t, __sysv_signal, int, sighandler_t)                                                  \
  X(int, sigprocmask, int, const sigset_t*, sigset_t*)                                               \
  X(int, pthread_sigmask, int, const sigset_t*, sigset_t*)                                           \
  X(sighandler_t, sigset, int, sighandler_t)                                                         \
  X(int, sigignore, int)                                                                             \
  X(int, sigblock, int)                                                                              \
  X(int, sigsetmask, int)                                                                            \
  X(int, siggetmask, void)                                                                           \
  X(int, sighold, int)                                                                               \
  X(int, sigrelse, int)                                                                              \
  X(int, __xpg_sigpause, int)                                                                        \
  X(int, sigsuspend, const sigset_t*)                                                                \
  X(int, ppoll, pollfd*, nfds_t, const timespec*, const sigset_t*)                                   \
  X(int, __ppoll_chk, pollfd*, nfds_t, const timespec*, const sigset_t*, size_t)                     \
  X(int, pselect, int, fd_set*, fd_set*, fd_set*, const timespec*, const sigset_t*)                  \
  X(int, poll, pollfd*, nfds_t, int)                                                                 \
  X(int, select, int, fd_set*, fd_set*, fd_set*, timeval*)                                           \
  X(int, epoll_wait, int, epoll_event*, int, int)                                                    \
  X(int, epoll_pwait, int, epoll_event*, int, int, const sigset_t*)                                  \
  X(int, epoll_pwait2, int, epoll_event*, int, const timespec*, const sigset_t*)                     \
  X(int, __sigsetjmp, void*, int)                                                                    \
  X(void, longjmp, void*, int)                                                                       \
  X(void, _longjmp, void*, int)                                                                      \
  X(void, siglongjmp, void*, int)                                                                    \
  X(void, __longjmp_chk, void*, int)                                                                 \
  X(int, getcontext, ucontext_t*)                                                                    \
  X(int, setcontext, const ucontext_t*)                                                              \
  X(int, swapcontext, ucontext_t*, const ucontext_t*)                                                \
  X(pid_t, vfork, void)                                                                              \
  X(int, prctl, int, ...)                                                                            \
  X(long, syscall, long, ...)                                                                        \
  X(int, sigwait, const sigset_t*, int*)                                                             \
  X(int, sigtimedwait, const sigset_t*, siginfo_t*, const timespec*)                                 \
  X(void, __cyg_profile_func_enter, void*, void*)                                                    \
  X(void, __cyg_profile_func_exit, void*, void*)                                                     \
  X(size_t, confstr, int, char*, size_t)
// clang-format on

/// The C library has them all. optional.h is for those that a process may lack.
struct Next {
  /// These two are never null, so their hooks need no test: at first they start the tracer.
  void* (*malloc)(size_t);
  void (*free)(void*);

#define MEMLOG_POINTER(result, name, ...) result (*name)(__VA_ARGS__) = nullptr;
  MEMLOG_NEXT_FUNCTIONS(MEMLOG_POINTER)
#undef MEMLOG_POINTER

  decltype(posix_spawn) old_posix_spawn = nullptr;
  decltype(posix_spawnp) old_posix_spawnp = nullptr;

  bool is_found = false;
  /// False if the program's heap calls go elsewhere, or belong to a sanitizer.
  bool sees_heap = false;
  bool is_from_environment = false;  ///< The tracer was loaded by LD_PRELOAD.
  const link_map* allocator_module = nullptr;
  os::AddressRange allocator_code{};  ///< Empty for the C library, unless it is patched: it calls no hook.
  os::AddressRange loader_code{};
};

/// Declared hidden, it is reached without a load of its address.
[[gnu::visibility("hidden")]] extern Next next_functions;

/// Looks up every function of `next_functions`, in `from` and the modules after it.
void find_next_functions(const link_map* from);

inline bool is_defined(std::string_view name) {
  return os::find_definition(name, os::first_module()).address != nullptr;
}

/// The first hook to run calls it, before the process has a second thread: creating one allocates.
void start();

inline const Next& next() {
  if (!next_functions.is_found) [[unlikely]]
    start();
  return next_functions;
}

}  // namespace memlog
