#include "recorder/stream.h"

#include <sys/prctl.h>

#include <new>

#include "os/system_call.h"
#include "recorder/rss.h"

namespace memlog {
namespace {

os::Text<16> own_thread_name() {
  os::Text<16> name;
  os::call(SYS_prctl, PR_GET_NAME, name.data());
  name.resize(std::strlen(name.c_str()));
  return name;
}

}  // namespace

Stream* Stream::create() {
  const uint32_t max_frames = log::file.run().stack_depth;
  void* memory = os::map_private(sizeof(Stream) + Definitions::storage_words(max_frames) * sizeof(uintptr_t));
  if (memory == nullptr) return nullptr;
  auto* stream =
      new (memory) Stream(reinterpret_cast<uintptr_t*>(static_cast<Stream*>(memory) + 1), max_frames);
  stream->writer_.open(process.serial);
  return stream;
}

void Stream::begin_thread(uint32_t serial, uint32_t tid) {
  thread_serial_ = serial;
  tid_ = tid;
  thread_name_ = own_thread_name();
  writer_.set_thread({serial, tid, thread_name_.view()});
}

void Stream::allocation(uintptr_t address, uint64_t size_bytes, uint32_t stack, const Name* scope) {
  set_scope(scope);
  quick_scope_ = scope;
  if (!format::fits_short_allocation(address, size_bytes, stack))
    return write_in_order(format::WideAllocation{address, size_bytes, stack});
  const ShortAllocation record{address, static_cast<uint32_t>(size_bytes), stack};
  if (writer_.can_put()) return writer_.put(record);
  writer_.order();
  writer_.put_ordered(record);
}

void Stream::free(uintptr_t address) {
  mark_if_due();
  if (format::fits_short_free(address) && writer_.can_put()) return writer_.put(ShortFree{address});
  writer_.order();
  ordered_free(address);
}

void Stream::mark_exact_time() {
  os::open_bus();
  writer_.order();
  writer_.write_timed<format::Time>(run_time_ns());
}

/// Marks fall on one grid for the whole run, so every thread and process agrees on the intervals.
void Stream::mark_interval() {
  os::open_bus();
  writer_.order();
  const uint64_t time_ns = run_time_ns();
  const uint64_t interval_start_ns = time_ns - time_ns % log::file.run().interval_ns;
  next_mark_ns_ = process.start_monotonic_ns + interval_start_ns + log::file.run().interval_ns;
  writer_.write_timed<format::Time>(time_ns);
  record_thread_name();
  if (!take_rss_turn(interval_start_ns)) return;
  record_rss();
  if (process.on_interval != nullptr) process.on_interval(*this);
}

void Stream::record_rss() {
  publish_footprint();  // Another process may have taken its place on the board.
  if (const format::Rss rss = read_rss(); rss.size_bytes != 0) write(rss);
}

void Stream::record_thread_name() {
  if (own_thread_name().view() != thread_name_.view()) begin_thread(thread_serial_, tid_);
}

void Stream::change_scope(const Name* scope) {
  writer_.set_scope(definitions_.name_of(scope));
  scope_ = quick_scope_ = scope;
}

}  // namespace memlog
