// Usage: raw_start fork|clone|exec keep|clear PROGRAM...
// Starts a program, with this environment or none, waits for it and exits, all past every hook, as Go does.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  long (*own_syscall)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
  char* none[] = {NULL};
  const long child = strcmp(argv[1], "exec") == 0   ? 0
                     : strcmp(argv[1], "fork") == 0 ? fork()
                                                    : own_syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
  if (child == 0) own_syscall(SYS_execve, argv[3], argv + 3, strcmp(argv[2], "keep") == 0 ? environ : none);
  own_syscall(SYS_wait4, child, NULL, 0, NULL);
  own_syscall(SYS_exit_group, 0);
}
