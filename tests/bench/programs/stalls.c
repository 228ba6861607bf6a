// Usage: stalls IDLE_THREADS COMMAND
// Allocates while the shell's command runs, and prints its longest stall in milliseconds.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void* idle(void* unused) {
  pause();
  return unused;
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  pthread_t thread;
  for (int left = atoi(argv[1]); left > 0; --left) pthread_create(&thread, NULL, idle, NULL);
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  const pid_t child = fork();
  if (child == 0) _exit(execl("/bin/sh", "sh", "-c", argv[2], NULL));

  double longest_ms = 0;
  int status = 0;
  for (double last_ms = now_ms(); waitpid(child, &status, WNOHANG) == 0;) {
    for (int i = 0; i < 1000; ++i) {
      void* volatile block = malloc(64);
      free(block);
      for (volatile int work = 0; work < 100; work = work + 1) {
      }
    }
    const double time_ms = now_ms();
    if (time_ms - last_ms > longest_ms) longest_ms = time_ms - last_ms;
    last_ms = time_ms;
  }
  printf("%.2f\n", longest_ms);
  return status != 0;
}
