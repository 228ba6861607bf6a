#include "recorder/event_counter.h"

#include <linux/perf_event.h>

#include <utility>

#include "os/hidden_descriptor.h"
#include "os/system_call.h"

namespace memlog {

long EventCounter::open(uint32_t type, uint64_t config) {
  was_tried_ = true;
  perf_event_attr event{};
  event.size = sizeof event;
  event.type = type;
  event.config = config;
  event.exclude_kernel = 1;
  event.exclude_hv = 1;
  const long opened = os::call(SYS_perf_event_open, &event, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
  if (opened < 0) return opened;
  descriptor_ = os::high_copy_of(static_cast<int>(opened));
  os::close(static_cast<int>(opened));
  return descriptor_ < 0 ? -EMFILE : os::call(SYS_ioctl, descriptor_, PERF_EVENT_IOC_ID, &id_);
}

long EventCounter::open_for_instructions() { return open(PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS); }

/// Reading a descriptor that the program has reused would take its data.
bool EventCounter::is_still_ours() const {
  uint64_t id = 0;
  return id_ != 0 && os::call(SYS_ioctl, descriptor_, PERF_EVENT_IOC_ID, &id) == 0 && id == id_;
}

uint64_t EventCounter::read() const {
  uint64_t count = 0;
  if (is_still_ours()) os::call(SYS_read, descriptor_, &count, sizeof count);
  return count;
}

void EventCounter::vacate() { os::close(std::exchange(descriptor_, os::high_copy_of(descriptor_))); }

void EventCounter::close() {
  if (is_still_ours()) os::close(descriptor_);
  id_ = 0;
}

}  // namespace memlog
