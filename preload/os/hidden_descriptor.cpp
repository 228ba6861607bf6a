#include "os/hidden_descriptor.h"

#include <algorithm>

#include "os/system_call.h"

namespace memlog::os {
namespace {

int copy_from(int lowest, int descriptor, int command) {
  return static_cast<int>(call(SYS_fcntl, descriptor, command, lowest));
}

}  // namespace

int high_copy_of(int descriptor) {
  for (const int lowest : {1000, 500, 240, 120, 56, 28, 12}) {
    const int copy = copy_from(lowest, descriptor, F_DUPFD_CLOEXEC);
    if (copy >= 0) return copy;
  }
  return -1;
}

int HiddenDescriptor::copy_out_of_the_way(int descriptor) const {
  if (descriptor_table_size != 0) {
    constexpr int most_tries = 16;
    for (int number = descriptor_table_size - 1; number >= descriptor_table_size - most_tries; --number) {
      if (call(SYS_fcntl, number, F_GETFD) == -EBADF) {
        if (const int copy = copy_from(number, descriptor, F_DUPFD_CLOEXEC); copy >= 0) return copy;
      }
    }
    return high_copy_of(descriptor);
  }
  if (survives_ == Across::exec) {
    for (const int number : inherited_numbers) {
      if (call(SYS_fcntl, number, F_GETFD) != -EBADF) continue;
      const int copy = copy_from(number, descriptor, F_DUPFD);
      if (copy >= 0) return copy;
    }
  }
  return high_copy_of(descriptor);
}

bool HiddenDescriptor::is_same_file(int descriptor) const {
  struct stat status {};
  return descriptor >= 0 && stat(descriptor, status) && status.st_ino == inode_ && status.st_dev == device_;
}

int HiddenDescriptor::adopt(int descriptor) {
  close();
  struct stat status {};
  if (descriptor < 0 || !stat(descriptor, status)) return -1;
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (survives_ == Across::exec && descriptor_table_size == 0 &&
      std::ranges::count(inherited_numbers, descriptor) != 0) {
    call(SYS_fcntl, descriptor, F_SETFD, 0);
    number_.store(descriptor, std::memory_order_relaxed);
    return descriptor;
  }
  return adopt_again(descriptor);
}

int HiddenDescriptor::adopt_again(int descriptor, bool remember) {
  if (descriptor < 0) return descriptor;
  const int copy = is_same_file(descriptor) ? copy_out_of_the_way(descriptor) : -ESTALE;
  // With no higher number free it keeps the one it has, unless the program would take that for stdio.
  const int kept = copy == -1 && descriptor > 2 ? descriptor : copy;
  if (kept != descriptor) os::close(descriptor);
  if (kept >= 0 && remember) number_.store(kept, std::memory_order_relaxed);
  return kept == -1 ? -EMFILE : kept;
}

int HiddenDescriptor::get() const {
  const int descriptor = number_;
  return is_same_file(descriptor) ? descriptor : -1;
}

void HiddenDescriptor::vacate(int descriptor, bool remember) {
  if (!is(descriptor)) return;
  const int copy = copy_out_of_the_way(descriptor);
  if (remember) number_ = copy;
  // Not for ever: a handler of a fault may have jumped out of a use.
  constexpr timespec pause{0, 100'000};
  for (int tries = 0; remember && use_count_ != 0 && tries < 20'000; ++tries)
    call(SYS_nanosleep, &pause, nullptr);
  os::close(descriptor);
}

void HiddenDescriptor::close() {
  const int descriptor = get();
  number_.store(-1, std::memory_order_relaxed);
  if (descriptor >= 0) os::close(descriptor);
}

}  // namespace memlog::os
