// Does what its arguments say, in order: `steps churn=100 fork chdir=/ churn=100`.
// build: -pthread
#define _GNU_SOURCE
#include <fcntl.h>
#include <grp.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../marker.h"

enum { NOBODY = 65534 };

static void limit(int resource, rlim_t value) {
  CHECK(setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static void* churn_in_thread(void* count) {
  churn((long)count);
  return NULL;
}

static void run_threads(long threads, long count) {
  for (pthread_t thread; threads--;) {
    CHECK(pthread_create(&thread, NULL, churn_in_thread, (void*)count) == 0);
    pthread_join(thread, NULL);
  }
}

// Only children return, one after another, and go on with the remaining steps.
static void fork_children(long count) {
  while (count--) {
    pid_t child = fork();
    if (child == 0) return;
    await_success(child);
  }
  exit(0);
}

// Leaves the heap some room, and a tracer none.
static void exhaust_address_space(void) {
  void* room = malloc(100000);
  void* above = malloc(100);
  free(room);
  limit(RLIMIT_AS, 1 << 20);
  CHECK(above != NULL);
}

static void take_step(const char* step, char** rest) {
  const char* text = strchr(step, '=') ? strchr(step, '=') + 1 : "";
  long number = atol(text);
#define ON(name) else if (strncmp(step, name, strlen(name)) == 0)
  if (strcmp(step, "exec") == 0) CHECK(execv(*rest, rest) == 0);
  ON("churn=") churn(number);
  ON("keep=") CHECK(memset(malloc(number), 1, number));
  ON("say=") CHECK(write(1, text, strlen(text)) > 0);
  ON("await=") while (access(text, F_OK) != 0) usleep(1000);
  ON("sleep=") usleep(number * 1000);
  ON("threads=") run_threads(number, 1);
  ON("thread-churn=") run_threads(1, number);
  ON("fork=") fork_children(number);
  ON("chdir=") CHECK(chdir(text) == 0);
  ON("chroot=") CHECK(chroot(text) == 0 && chdir("/") == 0);
  ON("unshare") CHECK(unshare(CLONE_NEWUSER | CLONE_NEWPID | CLONE_NEWNS) == 0);
  ON("closefrom") closefrom(3);
  ON("close-on-exec") for (int number = 3; number < 4096; number++) fcntl(number, F_SETFD, FD_CLOEXEC);
  ON("close-unseen") CHECK(syscall(SYS_close_range, 3, ~0U, 0) == 0);
  ON("system=") CHECK(system(text) == 0);
  ON("daemon") CHECK(daemon(0, 1) == 0);
  ON("setuid") CHECK(setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0);
  ON("clearenv") clearenv();
  ON("unsetenv=") unsetenv(text);
  ON("max-descriptors=") limit(RLIMIT_NOFILE, number);
  ON("max-file-size=") limit(RLIMIT_FSIZE, number);
  ON("use-up-descriptors") while (open("/", O_RDONLY) >= 0) continue;
  ON("use-up-address-space") exhaust_address_space();
  ON("segv") * (volatile char*)mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) = 1;
  ON("abort") abort();
  ON("kill") raise(SIGKILL);
  ON("_exit=") _exit(number);
  else CHECK(!"a known step");
}

int main(int argc, char** argv) {
  for (int i = 1; i < argc; i++) take_step(argv[i], argv + i + 1);
  return 0;
}
