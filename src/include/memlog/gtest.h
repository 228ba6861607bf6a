// GoogleTest assertions on how often a statement allocates. Run the test under the tracer:
//
//     EXPECT_NO_ALLOCATIONS(queue.pop());
//     EXPECT_ALLOCATIONS_AT_MOST(1, queue.push(7));
//
// Only the calling thread's allocations count. Where they can't be counted, the statement still runs and the
// test is reported as skipped, so it never passes unchecked. Later failures still fail it.
#pragma once

#include <gtest/gtest.h>
#include <memlog.h>

#include <cstdint>

#include "memlog/counting.h"

#define EXPECT_NO_ALLOCATIONS(...) MEMLOG_EXPECT_ALLOCATIONS(0, #__VA_ARGS__, __VA_ARGS__)
#define EXPECT_ALLOCATIONS_AT_MOST(limit, ...) MEMLOG_EXPECT_ALLOCATIONS(limit, #__VA_ARGS__, __VA_ARGS__)

// The statement is variadic because template arguments and braces hold commas. The check is made by a
// destructor so that a statement that returns or throws is checked too.
#define MEMLOG_EXPECT_ALLOCATIONS(limit, text, ...)                                                    \
  do {                                                                                                 \
    const ::memlog::detail::AllocationCheck memlog_check(static_cast<uint64_t>(limit), text, __FILE__, \
                                                         __LINE__);                                    \
    __VA_ARGS__;                                                                                       \
  } while (false)

namespace memlog {
namespace detail {

class AllocationCheck {
 public:
  AllocationCheck(uint64_t limit, const char* statement, const char* file, int line)
      : limit_(limit),
        statement_(statement),
        file_(file),
        line_(line),
        counted_(allocations_are_counted()),
        before_(memlog_read_counters()) {}
  AllocationCheck(const AllocationCheck&) = delete;
  AllocationCheck& operator=(const AllocationCheck&) = delete;

  ~AllocationCheck() {
    const memlog_counters after = memlog_read_counters();
    const uint64_t allocations = after.allocations - before_.allocations;
    if (allocations > limit_) {
      ADD_FAILURE_AT(file_, line_) << "Expected: " << statement_ << " allocates at most " << limit_
                                   << " time(s).\n  Actual: it allocates " << allocations << " time(s), "
                                   << after.allocated_bytes - before_.allocated_bytes << " bytes in all.";
    } else if (!counted_ || !allocations_are_counted()) {
      skip();
    }
  }

 private:
  // GTEST_SKIP returns from the function that it is in: here that is not the test, which goes on.
  void skip() const {
    GTEST_SKIP() << file_ << ":" << line_ << ": the allocations of " << statement_
                 << " were not checked: " << why_not_counted();
  }

  uint64_t limit_;
  const char* statement_;
  const char* file_;
  int line_;
  bool counted_;
  memlog_counters before_;  // Last, so that counted_'s own allocation comes before it.
};

}  // namespace detail
}  // namespace memlog
