#include "os/clock.h"

#include "os/loaded_modules.h"
#include "os/system_call.h"

namespace memlog::os {
namespace {

int read_clock_by_system_call(clockid_t clock, timespec* time) {
  return static_cast<int>(call(SYS_clock_gettime, clock, time));
}

}  // namespace

int (*read_clock)(clockid_t, timespec*) = read_clock_by_system_call;

void find_vdso_clock() {
  const Definition found = find_definition(arch::vdso_clock_symbol, first_module());
  if (found.address != nullptr) read_clock = reinterpret_cast<decltype(read_clock)>(found.address);
}

clockid_t cheapest_clock_for(uint64_t interval_ns) {
  timespec tick{};
  const bool known = call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick) == 0;
  return known && to_ns(tick) <= interval_ns ? CLOCK_MONOTONIC_COARSE : CLOCK_MONOTONIC;
}

bool cpu_clock_is_shared() {
  const int descriptor = open("/sys/devices/system/clocksource/clocksource0/current_clocksource", O_RDONLY);
  if (descriptor < 0) return false;
  char buffer[32];
  const std::string_view source = read_start(descriptor, buffer);
  close(descriptor);
  return !source.empty() && source == arch::ordering_clock_source;
}

}  // namespace memlog::os
