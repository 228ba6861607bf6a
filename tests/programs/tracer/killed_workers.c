// Five workers in turn each hold 10 MB and are killed. Each is reaped by a different call.
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../marker.h"

int main(void) {
  for (int turn = 0; turn < 5; turn++) {
    pid_t worker = fork();
    if (worker == 0 && malloc(10000000)) raise(SIGKILL);
    siginfo_t info;
    int status;
    if (turn == 0) CHECK(wait(NULL) == worker);
    if (turn == 1) CHECK(waitpid(worker, &status, 0) == worker && WTERMSIG(status) == SIGKILL);
    if (turn == 2) CHECK(wait3(NULL, 0, NULL) == worker);
    if (turn == 3) CHECK(waitid(P_PID, worker, &info, WEXITED) == 0);
    if (turn == 4) CHECK(wait4(worker, NULL, 0, NULL) == worker);
  }
  return malloc(10000000) == NULL;
}
