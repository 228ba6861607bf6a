// Takes a snapshot in the circumstances that its argument names. Each process loses one block of 7001 bytes.
// build: -pthread
#define _GNU_SOURCE
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <memlog.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hiding.h"

static void** holder;
static void* volatile list;

static void lose_one(void) {
  new_hidden(7001);
  wipe_stack();
}

/* Returns its last node, hidden. */
static __attribute__((noinline)) uintptr_t make_list(long length) {
  const uintptr_t last = new_hidden(16);
  store((void*)&list, last);
  *(void**)list = NULL;
  while (--length > 0) {
    void** node = malloc(16);
    *node = list;
    list = node;
  }
  return last;
}

static __attribute__((noinline)) void close_ring(uintptr_t last) {
  *(void**)~last = list;
  list = NULL;
}

static void forbid(unsigned number) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
  if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) != 0) exit(3);
}

static void* idle(void* unused) {
  for (;;) pause();
  return unused;
}

static void* outlive_first_thread(void* first) {
  pthread_join((pthread_t)first, NULL);
  lose_one();
  exit(0);
}

static long resident_kib(void) {
  long pages = 0;
  FILE* file = fopen("/proc/self/statm", "r");
  if (fscanf(file, "%*d %ld", &pages) != 1) exit(3);
  fclose(file);
  return pages * (sysconf(_SC_PAGESIZE) / 1024);
}

int main(int argc, char** argv) {
#define IS(name) (argc > 1 && strcmp(argv[1], name) == 0)
  pthread_t thread;
  if (IS("paused")) memlog_pause();
  holder = malloc(64);
  memlog_resume();
  if (IS("tree") && fork() == 0) {
    // Only an inherited block holds it.
    store(holder + 3, new_hidden(201));
    if (fork() == 0) execl(argv[0], argv[0], NULL);
    wait(NULL);
    lose_one();
    _exit(0);
  }
  if (IS("tree") && fork() == 0) {
    store(holder + 3, new_hidden(201));
    lose_one();
    exit(0);
  }
  if (IS("child_then_named") && fork() == 0) exit(0);
  while (wait(NULL) > 0) {
  }
  store(holder + 2, new_hidden(202));
  if (IS("child_then_named")) memlog_snapshot("warm");

  if (IS("first_thread_leaves")) {
    pthread_create(&thread, NULL, outlive_first_thread, (void*)pthread_self());
    pthread_exit(NULL);
  }
  if (IS("other_user") || IS("forbid")) pthread_create(&thread, NULL, idle, NULL);
  if (IS("other_user") && setuid(65534) != 0) return 3;
  if (IS("forbid")) {
    const unsigned numbers[] = {SYS_memfd_create, SYS_timer_create, SYS_rt_tgsigqueueinfo, SYS_mincore,
                                SYS_clone};
    for (size_t i = 0; i < sizeof numbers / sizeof *numbers; ++i) forbid(numbers[i]);
  }
  if (IS("forbid_open")) forbid(SYS_openat);
  if (IS("cut_file")) {
    FILE* file = tmpfile();
    if (ftruncate(fileno(file), 1 << 20) != 0) return 3;
    memset(mmap(NULL, 1 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE, fileno(file), 0), 1, 1 << 19);
    if (ftruncate(fileno(file), 0) != 0) return 3;
  }
  if (IS("secret")) {
    for (int i = 0; i < 2; ++i) memcpy(holder + 4 + 2 * i, "hunter2-hunter2", 16);
    *(uint64_t*)holder = 0x0000123456789abc;
  }
  if (IS("list")) {
    const uintptr_t last = make_list(10000000);
    memlog_snapshot("held");
    close_ring(last);
    wipe_stack();
    memlog_snapshot("ring");
  }
  if (IS("untouched")) {
    static void* blocks[8192];
    const long before_kib = resident_kib();
    for (int i = 0; i < 8192; ++i) blocks[i] = malloc(i % 2 == 0 ? 4096 : 16384);
    memlog_snapshot(NULL);
    printf("%ld\n", blocks[0] != NULL ? resident_kib() - before_kib : 0);
  }
  if (IS("reused")) {
    char* block = memset(malloc(200), 'x', 200);
    free(block);
    printf("%d\n", ((volatile char*)malloc(200))[100]);
    return 0;
  }
  if (IS("idle")) {
    lose_one();
    puts("ready");
    fflush(stdout);
    return pause() == -1 ? 4 : 5;
  }
  lose_one();
  return 0;
}
