// Usage: service FIFO
// Takes commands from the FIFO, a line each, and answers each with its number. It dies if anything that it
// does is disturbed. build: -pthread -ldl -lm
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <memlog.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "../marker.h"

enum { OLD_COUNT = 100, KEPT_COUNT = 10, LOST_COUNT = 5 };

static void* (*volatile copied_malloc)(size_t);
static void (*volatile copied_free)(void*);
static void* old_blocks[OLD_COUNT];
void* g_kept[KEPT_COUNT];
void* g_reused;
static atomic_long signal_count;
static atomic_bool is_ending;
static pthread_t threads[64];
static int thread_count;
static char plugin[4096];

static void start(void* (*work)(void*), long argument) {
  CHECK(pthread_create(&threads[thread_count++], NULL, work, (void*)argument) == 0);
}

static void* allocate(void* unused) {
  void* blocks[64] = {0};
  for (unsigned i = 0; !is_ending; ++i) {
    const size_t size = 16 + i * 37 % 3000;
    void** block = &blocks[i % 64];
    CHECK(*block == NULL || *(void**)*block == block);
    if (i % 3 != 0) free(*block);
    *block = i % 3 == 0 ? realloc(*block, size) : i % 3 == 1 ? malloc(size) : calloc(1, size);
    *(void**)*block = block;
  }
  return unused;
}

/// Its state is in vector registers and errno.
static void* compute(void* unused) {
  errno = EDOM;
  for (double sum = 0, step = 0.5; !is_ending; sum = 0) {
    for (int i = 0; i < 1000000; ++i) sum += step;
    CHECK(sum == 500000 && *(volatile int*)&errno == EDOM);
  }
  return unused;
}

static void* fork_often(void* unused) {
  while (!is_ending) {
    const pid_t child = fork();
    if (child == 0) {
      churn(10);
      usleep(2000);
      _exit(0);
    }
    await_success(child);
  }
  return unused;
}

static void* spawn_often(void* unused) {
  while (!is_ending) CHECK(system("exit 0") == 0);
  return unused;
}

static void run_plugin(void* handle) {
  CHECK(handle);
  ((void (*)(void))dlsym(handle, "run"))();
}

static void* load_often(void* unused) {
  while (!is_ending) {
    void* handle = dlopen(plugin, RTLD_NOW);
    run_plugin(handle);
    CHECK(dlclose(handle) == 0);
    usleep(100);
  }
  return unused;
}

static void* churn_once(void* unused) {
  churn(10);
  return unused;
}

static void* start_threads_often(void* unused) {
  for (pthread_t thread; !is_ending;)
    CHECK(pthread_create(&thread, NULL, churn_once, NULL) == 0 && pthread_join(thread, NULL) == 0);
  return unused;
}

/// None of these calls ever returns.
static void* wait_for_ever(void* kind) {
  int ends[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  const struct timeval hour = {3600, 0};
  CHECK(setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &hour, sizeof hour) == 0);
  sigset_t none;
  sigemptyset(&none);
  struct epoll_event event;
  switch ((long)kind) {
    case 0: epoll_wait(epoll_create1(0), &event, 1, 3600000); break;
    case 1: poll(NULL, 0, 3600000); break;
    case 2: nanosleep(&(struct timespec){3600, 0}, NULL); break;
    case 3: sigtimedwait(&none, NULL, &(struct timespec){3600, 0}); break;
    case 4: recv(ends[0], &event, 1, 0); break;
    default: pause();
  }
  fprintf(stderr, "wait %ld has returned: %m\n", (long)kind);
  _Exit(99);
}

static void start_waiters(void) {
  sigset_t all, before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  pthread_t thread;
  for (long kind = 0; kind < 6; ++kind) CHECK(pthread_create(&thread, NULL, wait_for_ever, (void*)kind) == 0);
  pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static void count_signal(int number) { signal_count += number == SIGRTMIN; }

static void be_killed_for(unsigned call) {
  struct sock_filter filter[] = {
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  };
  CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
  CHECK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, filter}) == 0);
}

static __attribute__((noinline)) void keep_and_lose(void) {
  for (int i = 0; i < KEPT_COUNT; ++i) g_kept[i] = calloc(1, 1000);
  // Only an older block points to this one.
  *(void**)old_blocks[0] = calloc(1, 2000);
  for (int i = 0; i < LOST_COUNT; ++i) CHECK(calloc(1, 3000));
}

/// Leaves the address of a lost block in the memory that a kept one is then given.
static __attribute__((noinline)) void lose_behind_stale_pointer(void) {
  void** stale = malloc(200);
  stale[10] = calloc(1, 4000);
  free(stale);
  g_reused = malloc(200);
}

static __attribute__((noinline)) void clear_stack(void) {
  char room[16384];
  explicit_bzero(room, sizeof room);
}

static __attribute__((noinline)) void churn_through_copies(int count) {
  while (count--) copied_free(copied_malloc(MARKER));
}

static void annotate(void) {
  MEMLOG_SCOPE("request");
  churn(3);
}

static void obey(const char* command, const char* argument) {
#define ON(name) if (strcmp(command, name) == 0)
  static char text[MARKER];
  ON("churn") churn_through_copies(atoi(argument));
  ON("strdup") free(strdup(memset(text, 'x', MARKER - 1)));
  ON("free_old") for (int i = 0; i < OLD_COUNT; ++i) free(old_blocks[i]);
  ON("keep_and_lose") keep_and_lose(), churn(100), clear_stack();
  ON("lose_behind_stale_pointer") lose_behind_stale_pointer(), churn(100), clear_stack();
  ON("annotate") annotate();
  ON("map")
  CHECK(mmap(NULL, 5 << 20, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
  ON("open") run_plugin(dlopen(argument, RTLD_NOW));
  ON("open_deep") run_plugin(dlopen(argument, RTLD_NOW | RTLD_DEEPBIND));
  ON("open_apart") run_plugin(dlmopen(LM_ID_NEWLM, argument, RTLD_NOW));
  ON("allocate") start(allocate, 0);
  ON("compute") start(compute, 0);
  ON("fork_often") start(fork_often, 0);
  ON("spawn_often") start(spawn_often, 0);
  ON("start_threads_often") start(start_threads_often, 0);
  ON("load_often") strcpy(plugin, argument), start(load_often, 0);
  ON("wait") start_waiters();
  ON("signals") dprintf(1, "signals: %ld\n", (long)signal_count);
  ON("be_killed_for") be_killed_for((unsigned)atoi(argument));
  ON("be_traced") CHECK(syscall(SYS_ptrace, 0, 0, 0, 0) == 0);
  ON("exec") CHECK(execlp("sleep", "sleep", "600", NULL) == 0);
  ON("fork") {
    // The child takes the commands from now on.
    const pid_t child = fork();
    if (child != 0) await_success(child), exit(0);
    dprintf(1, "child: %d\n", getpid());
  }
  ON("exit") {
    is_ending = 1;
    while (thread_count > 0) pthread_join(threads[--thread_count], NULL);
    exit(atoi(argument));
  }
}

int main(int argc, char** argv) {
  copied_malloc = malloc;
  copied_free = free;
  for (int i = 0; i < OLD_COUNT; ++i) old_blocks[i] = calloc(1, 5555);
  annotate();
  CHECK(sigaction(SIGRTMIN, &(struct sigaction){.sa_handler = count_signal, .sa_flags = SA_RESTART}, NULL) ==
        0);
  // Yama would let only an ancestor attach.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  const int commands = open(argv[argc - 1], O_RDWR);
  for (int number = 0;; ++number) {
    char line[4096];
    CHECK(write(1, line, (size_t)sprintf(line, "<%d>\n", number)) > 0);
    size_t size = 0;
    do CHECK(read(commands, &line[size], 1) == 1);
    while (line[size++] != '\n');
    line[size - 1] = '\0';
    char* argument = line;
    const char* command = strsep(&argument, " ");
    obey(command, argument != NULL ? argument : "0");
  }
}
