#include "recorder/rss.h"

#include <atomic>

#include "os/memory.h"
#include "os/system_call.h"
#include "os/text.h"

namespace memlog {
namespace {

constexpr char statm_path[] = "/proc/self/statm";

std::atomic<uint64_t> last_turn_ns;  // Orders nothing.

}  // namespace

bool take_rss_turn(uint64_t interval_start_ns) {
  uint64_t last_ns = last_turn_ns.load(std::memory_order_relaxed);
  return last_ns < interval_start_ns &&
         last_turn_ns.compare_exchange_strong(last_ns, interval_start_ns, std::memory_order_relaxed);
}

uint64_t program_resident_bytes() {
  char buffer[64];
  std::string_view page_counts = os::read_start(statm_path, buffer);
  os::take_number(page_counts);
  const uint64_t resident_bytes = os::take_number(page_counts) * os::page_bytes();
  const uint64_t own_bytes = os::own_resident_bytes();
  return resident_bytes > own_bytes ? resident_bytes - own_bytes : 0;
}

}  // namespace memlog
