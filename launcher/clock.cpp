#include "launcher/clock.h"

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

uint64_t monotonic_ns() {
  static const std::chrono::nanoseconds offset = clock_offset();
  return static_cast<uint64_t>((std::chrono::steady_clock::now().time_since_epoch() - offset).count());
}

}  // namespace memlog::launcher
