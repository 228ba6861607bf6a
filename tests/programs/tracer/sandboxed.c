// Restricts its system calls as argv[1] says, then allocates, maps, forks, and runs its other arguments.
// build: -D_GNU_SOURCE
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../marker.h"

static struct sock_filter code[64] = {BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))};
static struct sock_fprog program = {1, code};

static void add(struct sock_filter instruction) { code[program.len++] = instruction; }
static void otherwise(unsigned action) { add((struct sock_filter)BPF_STMT(BPF_RET | BPF_K, action)); }

static void on(unsigned value, unsigned action) {
  add((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1));
  otherwise(action);
}

/// All that the rest of this program needs. Since glibc 2.41, fork blocks signals.
static void allow_only_own_calls(unsigned action) {
  const int own[] = {SYS_write, SYS_exit_group,      SYS_clone,  SYS_set_robust_list,
                     SYS_wait4, SYS_clock_nanosleep, SYS_mremap, SYS_rt_sigprocmask};
  for (size_t i = 0; i < sizeof own / sizeof *own; ++i) on(own[i], SECCOMP_RET_ALLOW);
  otherwise(action);
}

static void forbid_inessential_calls(void) {
  const int others[] = {SYS_fstatfs, SYS_prctl,     SYS_madvise,   SYS_getppid,
                        SYS_tgkill,  SYS_getrusage, SYS_pidfd_open};
  for (size_t i = 0; i < sizeof others / sizeof *others; ++i) on(others[i], SECCOMP_RET_KILL_PROCESS);
}

static void forbid_shared_mappings(void) {
  add((struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 4));
  add((struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[3])));
  add((struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, MAP_TYPE));
  on(MAP_SHARED, SECCOMP_RET_KILL_PROCESS);
}

int main(int argc, char** argv) {
  const char* way = argv[1];
  churn(10);
  void* page = mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  // How programs ask whether the kernel has seccomp.
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, NULL) != 0 &&
        syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) != 0);

  if (strcmp(way, "strict") == 0) {
    CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0);
    churn(100000);
    syscall(SYS_exit, write(1, "done", 4) != 4);
  }
  if (strcmp(way, "kill") == 0 || strcmp(way, "unseen") == 0) allow_only_own_calls(SECCOMP_RET_KILL_PROCESS);
  if (strcmp(way, "trap") == 0) allow_only_own_calls(SECCOMP_RET_TRAP);
  if (strcmp(way, "false_success") == 0) on(SYS_pwrite64, SECCOMP_RET_ERRNO);
  if (strcmp(way, "no_open") == 0) on(SYS_openat, SECCOMP_RET_KILL_PROCESS), forbid_inessential_calls();
  if (strcmp(way, "inessential") == 0) forbid_inessential_calls();
  if (strcmp(way, "shared_mappings") == 0) forbid_shared_mappings();
  if (strcmp(way, "no_locks") == 0) on(SYS_flock, SECCOMP_RET_KILL_PROCESS);
  if (strcmp(way, "unrelated") == 0) on(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
  otherwise(SECCOMP_RET_ALLOW);
  // The C library's own copy is one that no hook stands in for.
  int (*control)(int, ...) =
      strcmp(way, "unseen") == 0 ? dlsym(dlopen("libc.so.6", RTLD_LAZY), "prctl") : prctl;
  if (strcmp(way, "trap") == 0) {
    CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC, &program) == 0);
  } else {
    CHECK(control(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
  }

  churn(100000);
  usleep(30000);
  for (int i = 0; i < 10000; ++i) CHECK(mremap(page, 4096, 4096, 0) == page);
  const pid_t child = fork();
  churn(10);
  if (child == 0) _exit(0);
  await_success(child);
  if (argc > 2) execv(argv[2], argv + 2);
  return write(1, "done", 4) != 4;
}

#ifdef OWN_MALLOC
void* __libc_malloc(size_t size);
void* malloc(size_t size) { return __libc_malloc(size); }
#endif
