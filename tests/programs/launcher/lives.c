// Lives and ends as its arguments say, one step after another. Sizes are in MiB.
// build: -pthread
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../marker.h"

static char* block;

static void take_steps(char** steps);

static void* take_steps_in_thread(void* steps) {
  take_steps(steps);
  exit(0);
}

static void hold(int size) { CHECK((block = malloc((size_t)size << 20)) != NULL); }

/// As Go does, past every hook.
static void exit_unseen(int status) {
  long (*own_syscall)(long, ...) = dlsym(dlopen("libc.so.6", RTLD_NOW), "syscall");
  own_syscall(SYS_exit_group, status);
}

/// A child that holds the block, and is left waiting by the time that this returns.
static pid_t start_holder(int size, int parent_death_signal) {
  int ready[2];
  char byte;
  CHECK(pipe(ready) == 0);
  const pid_t child = fork();
  if (child == 0) {
    if (parent_death_signal != 0) CHECK(prctl(PR_SET_PDEATHSIG, parent_death_signal) == 0);
    hold(size);
    CHECK(write(ready[1], "", 1) == 1);
    for (;;) pause();
  }
  CHECK(read(ready[0], &byte, 1) == 1);
  close(ready[0]);
  close(ready[1]);
  return child;
}

/// One child of 10 MiB, which is over by the time that this returns.
static void run_child(const char* way, const char* self) {
  char command[4200];
  snprintf(command, sizeof command, "exec '%s' hold=10 kill", self);
  siginfo_t info;
  if (strcmp(way, "system") == 0) {
    CHECK(WIFSIGNALED(system(command)));
  } else if (strcmp(way, "popen") == 0) {
    CHECK(WIFSIGNALED(pclose(popen(command, "r"))));
  } else if (strcmp(way, "zombie") == 0 || strcmp(way, "raw-wait") == 0) {
    const pid_t child = start_holder(10, 0);
    kill(child, SIGKILL);
    CHECK(syscall(SYS_waitid, P_PID, child, &info, WEXITED | (way[0] == 'z' ? WNOWAIT : 0), NULL) == 0);
  } else if (fork() != 0) {
    CHECK(wait(NULL) > 0);
  } else if (strcmp(way, "raw-exit") == 0) {
    hold(10);
    exit_unseen(3);
  } else {
    start_holder(10, strcmp(way, "with-parent") == 0 ? SIGKILL : SIGTERM);
    _exit(0);
  }
}

static void take_steps(char** steps) {
  for (; *steps != NULL; steps++) {
    const char* value = strchr(*steps, '=') != NULL ? strchr(*steps, '=') + 1 : "0";
    const int number = atoi(value);
#define ON(name) if (strcspn(*steps, "=") == strlen(name) && strncmp(*steps, name, strlen(name)) == 0)
    ON("hold") hold(number);
    ON("fill") {
      hold(number);
      memset(block, 1, (size_t)number << 20);
    }
    ON("free") free(block);
    ON("sleep") usleep(1000 * number);
    ON("say") CHECK(dprintf(STDOUT_FILENO, "%s\n", value) > 0);
    ON("pause") pause();
    ON("await") while (access(value, F_OK) != 0) usleep(1000);
    ON("kill") raise(SIGKILL);
    ON("raw-exit") exit_unseen(number);
    ON("exit-by-syscall") syscall(SYS_exit_group, number);
    ON("exec") execvp(steps[1], steps + 1);
    ON("children") for (int i = 0; i < 8; i++) run_child(value, program_invocation_name);
    ON("holders") for (int i = 0; i < number; i++) start_holder(1, SIGKILL);
    ON("leave-first-thread") {
      pthread_t thread;
      CHECK(pthread_create(&thread, NULL, take_steps_in_thread, steps + 1) == 0);
      pthread_exit(NULL);
    }
  }
}

int main(int argc, char** argv) {
  (void)argc;
  take_steps(argv + 1);
  return 0;
}
