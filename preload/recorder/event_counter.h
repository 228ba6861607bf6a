// MEMLOG_INSTRUCTIONS: the calling thread's count of retired instructions, from perf_event_open.
#pragma once

#include <cstdint>

namespace memlog {

/// A thread's counter. All zero is one that hasn't been opened.
class EventCounter {
 public:
  /// Counts a perf event of the calling thread, in user mode. Returns 0 or a negative errno.
  long open(uint32_t type, uint64_t config);
  long open_for_instructions();
  [[nodiscard]] bool was_tried() const { return was_tried_; }

  /// 0 if there is no counter, or the program has closed it.
  [[nodiscard]] uint64_t read() const;
  void close();

  [[nodiscard]] bool has(int descriptor) const { return descriptor == descriptor_ && is_still_ours(); }
  /// Moves to another descriptor, and leaves its own to the program.
  void vacate();

 private:
  [[nodiscard]] bool is_still_ours() const;

  uint64_t id_;
  int descriptor_;
  bool was_tried_;
};

}  // namespace memlog
