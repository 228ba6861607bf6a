// Preloaded into a workload, it runs GATE_COMMAND before main. That is when the launcher attaches.
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

__attribute__((constructor)) static void run_command(void) {
  const char* command = getenv("GATE_COMMAND");
  if (command == NULL) return;
  unsetenv("GATE_COMMAND");
  // Yama would let only an ancestor attach.
  prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY, 0, 0, 0);
  if (system(command) != 0) _exit(1);
}
