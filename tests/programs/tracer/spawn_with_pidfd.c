// Usage: spawn_with_pidfd PROGRAM ARGUMENT...
// Starts it by pidfd_spawn, having closed every descriptor. As a plugin, it supplies that function where the
// C library is too old to.
#define _GNU_SOURCE
#include <signal.h>
#include <spawn.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../marker.h"

int pidfd_spawn(int* pidfd, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]);

#ifndef PLUGIN
int main(int argc, char** argv) {
  closefrom(3);
  int pidfd;
  siginfo_t end;
  CHECK(argc > 1 && pidfd_spawn(&pidfd, argv[1], NULL, NULL, argv + 1, environ) == 0);
  CHECK(waitid(P_ALL, 0, &end, WEXITED) == 0);
  return end.si_status;
}
#elif !__GLIBC_PREREQ(2, 39)
// Like the C library's, it calls no function that starts a program.
int pidfd_spawn(int* pidfd, const char* path, const posix_spawn_file_actions_t* actions,
                const posix_spawnattr_t* attributes, char* const argv[], char* const envp[]) {
  CHECK(!actions && !attributes);
  const pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) syscall(SYS_execve, path, argv, envp);
  *pidfd = (int)syscall(SYS_pidfd_open, child, 0);
  return *pidfd < 0;
}
#endif
