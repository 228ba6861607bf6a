// Shared by memlog/gtest.h and memlog/benchmark.h. Not for direct use.
#pragma once

#include <memlog.h>

#include <cstdlib>

namespace memlog {
namespace detail {

/// Makes one allocation and looks whether the counters saw it. That the tracer is loaded is not enough: a
/// sanitizer, or a program with its own malloc, takes the calls first and leaves the counters at zero.
inline bool allocations_are_counted() {
  // Called through volatile pointers, or the compiler drops the pair.
  void* (*volatile allocate)(size_t) = std::malloc;
  void (*volatile release)(void*) = std::free;
  const memlog_counters before = memlog_read_counters();
  release(allocate(1));
  return memlog_read_counters().allocations != before.allocations;
}

inline const char* why_not_counted() {
  return "memlog is not counting. Run under `memlog`, or with LD_PRELOAD=libmemlog.so, and not paused.";
}

}  // namespace detail
}  // namespace memlog
