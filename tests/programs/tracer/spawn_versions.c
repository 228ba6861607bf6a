// Spawns a script with no #! line through each version of posix_spawn, and prints the errors.
#include <spawn.h>

#include "../marker.h"

extern __typeof(posix_spawn) old_spawn, old_spawnp;
__asm__(".symver old_spawn, posix_spawn@GLIBC_2.2.5\n .symver old_spawnp, posix_spawnp@GLIBC_2.2.5");

extern char** environ;

int main(int argc, char** argv) {
  __typeof(posix_spawn)* const versions[] = {old_spawn, old_spawnp, posix_spawn, posix_spawnp};
  for (int i = 0; i < 4; ++i) {
    pid_t child;
    const int error = versions[i](&child, argv[1], NULL, NULL, argv + 1, environ);
    if (error == 0) await_success(child);
    printf("%d ", error);
  }
}
