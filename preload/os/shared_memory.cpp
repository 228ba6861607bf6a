#include "os/shared_memory.h"

#include <sys/shm.h>

#include "os/system_call.h"

namespace memlog::os {
namespace {

constexpr uint64_t is_segment = uint64_t{1} << 63;

bool is_beside_shm_open(const struct stat& file) {
  struct stat folder {};
  return stat("/dev/shm", folder) && folder.st_dev == file.st_dev;
}

}  // namespace

Source source_of_descriptor(int descriptor) {
  constexpr dev_t dev_zero = 0x105;
  struct stat file {};
  if (!stat(descriptor, file)) return {};
  if (S_ISCHR(file.st_mode)) return {.is_memory = file.st_rdev == dev_zero};
  // Only tmpfs and hugetlbfs have seals. A file with a name in /tmp is a file, whatever /tmp is.
  if (call(SYS_fcntl, descriptor, F_GET_SEALS) < 0 || (file.st_nlink != 0 && !is_beside_shm_open(file)))
    return {};
  return {true, (uint64_t{file.st_dev} << 40 ^ file.st_ino) & ~is_segment};
}

Source source_of_segment(int id) { return {true, is_segment | static_cast<uint32_t>(id)}; }

size_t segment_bytes(int id) {
  shmid_ds segment{};
  return call(SYS_shmctl, id, IPC_STAT, &segment) == 0 ? segment.shm_segsz : 0;
}

}  // namespace memlog::os
