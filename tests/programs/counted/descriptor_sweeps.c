// Every way to close all descriptors, some unseen by wrappers. After each, its own file takes the
// number of whatever was open, and must stay empty, unlocked and open.
// build:
// expect: allocs=160000 frees=160000 exit=0
#define _GNU_SOURCE
#include <dirent.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "../marker.h"

enum { MOST = 64 };

static int list_descriptors(int* numbers) {
  int count = 0;
  DIR* folder = opendir("/proc/self/fd");
  for (struct dirent* entry; count < MOST && (entry = readdir(folder));) {
    int number = atoi(entry->d_name);
    if (number > 2 && number != dirfd(folder)) numbers[count++] = number;
  }
  closedir(folder);
  return count;
}

int main(void) {
  for (int way = 0; way < 4; way++) {
    int numbers[MOST], count = list_descriptors(numbers);
    if (way == 0) close_range(3, ~0U, 0);
    for (int i = 0; i < count; i++) {
      if (way == 1) close(numbers[i]);
      if (way == 2) syscall(SYS_close, numbers[i]);
    }
    int file = memfd_create("own", 0);
    for (int i = 0; i < count; i++) CHECK(dup2(file, numbers[i]) == numbers[i]);
    churn(40000);
    for (int i = 0; i < count; i++) {
      struct stat status;
      CHECK(fstat(numbers[i], &status) == 0 && status.st_size == 0 && status.st_blocks == 0);
    }
  }
  return 0;
}
