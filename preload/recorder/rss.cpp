#include "recorder/rss.h"

#include <atomic>
#include <bit>

#include "log/log_file.h"
#include "os/memory.h"
#include "os/own_status.h"
#include "os/system_call.h"
#include "os/text.h"
#include "recorder/process.h"

namespace memlog {
namespace {

/// /proc/self is the first thread's, which shows no memory once that thread has left.
constexpr char statm_path[] = "/proc/thread-self/statm";

std::atomic<uint64_t> last_turn_ns;  // Orders nothing.

}  // namespace

bool take_rss_turn(uint64_t interval_start_ns) {
  uint64_t last_ns = last_turn_ns.load(std::memory_order_relaxed);
  return last_ns < interval_start_ns &&
         last_turn_ns.compare_exchange_strong(last_ns, interval_start_ns, std::memory_order_relaxed);
}

format::Rss read_rss() {
  char buffer[64];
  std::string_view page_counts = os::read_start(statm_path, buffer);
  os::take_number(page_counts);
  const uint64_t resident_bytes = os::take_number(page_counts) * os::page_bytes();
  const uint64_t own_bytes = os::own_resident_bytes();
  return {resident_bytes > own_bytes ? resident_bytes - own_bytes : 0, own_bytes, os::own_peak_bytes()};
}

format::Rss read_last_rss() {
  format::Rss rss = read_rss();
  const os::StatusValue line = os::own_status("VmHWM");
  std::string_view peak_kib = line.view();
  rss.kernel_peak_bytes = os::take_number(peak_kib) * 1024;
  return rss;
}

void publish_footprint() {
  if (log::file.has_failed()) return;
  const auto note = format::Footprint::of(process.serial, os::own_resident_bytes(), os::own_peak_bytes());
  log::shared(log::file.board().footprints[process.serial % format::Board::places])
      .store(std::bit_cast<uint64_t>(note), std::memory_order_relaxed);
}

}  // namespace memlog
