#include "launcher/namespaces.h"

#include <sys/stat.h>

#include <chrono>
#include <fstream>
#include <string>

namespace memlog::launcher {
namespace {

std::chrono::nanoseconds clock_offset() {
  std::string clock;
  int64_t seconds = 0;
  int64_t nanoseconds = 0;
  std::ifstream("/proc/self/timens_offsets") >> clock >> seconds >> nanoseconds;
  return std::chrono::seconds(seconds) + std::chrono::nanoseconds(nanoseconds);
}

}  // namespace

uint32_t own_pid_namespace() {
  struct stat status {};
  return stat("/proc/self/ns/pid", &status) == 0 ? static_cast<uint32_t>(status.st_ino) : 0;
}

uint64_t monotonic_ns() {
  static const std::chrono::nanoseconds offset = clock_offset();
  return static_cast<uint64_t>((std::chrono::steady_clock::now().time_since_epoch() - offset).count());
}

}  // namespace memlog::launcher
