#include "os/clock.h"

#include "os/loaded_modules.h"
#include "os/mappings.h"
#include "os/memory.h"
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

void TickWatch::choose_clock(uint64_t interval_ns) {
  timespec tick{};
  if (call(SYS_clock_getres, CLOCK_MONOTONIC_COARSE, &tick) != 0 || to_ns(tick) > interval_ns) return;
  clock_ = CLOCK_MONOTONIC_COARSE;

  static constinit Path buffer;
  const uintptr_t page =
      find_mapping(buffer, [](const Mapping& mapping) { return mapping.name == "[vvar]"; }).start;
  if (!is_readable(page)) return;
  // The layout is the kernel's own affair, so the words are found by their value. It may tick meanwhile.
  constexpr uintptr_t searched_bytes = 1024;
  for (int tries = 0; tries < 3; ++tries) {
    TickWatch watch;
    watch.read_ns();
    for (uintptr_t at = page; at < page + searched_bytes; at += sizeof(uint64_t)) {
      kernels_ = reinterpret_cast<const timespec*>(at);
      if (watch.is_same_tick()) return;
    }
  }
  kernels_ = &never;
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
