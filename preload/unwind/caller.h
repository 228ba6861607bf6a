// Where a stack starts: the function that called a hook.
#pragma once

#include <cstdint>

#include "arch/arch.h"

namespace memlog::unwind {

/// Valid only until the hook returns, so the hook must not pass it on in a tail call.
struct Caller {
  /// The hook's frame record: the caller's frame pointer, then the return address.
  const uintptr_t* record;
  const char* entry;  ///< The hook's name.
  [[no_unique_address]] arch::CallerSp callers_sp;

  [[nodiscard]] uintptr_t sp() const { return callers_sp.above(record); }
  [[nodiscard]] uintptr_t pc() const { return arch::without_signature(record[1]); }
};

/// Stops the call before it from becoming a tail call.
inline void keep_frame() { asm volatile("" ::: "memory"); }

}  // namespace memlog::unwind

/// For use in the exported function itself. It makes the compiler give that function a frame record.
#define MEMLOG_CALLER()                                                                          \
  (::memlog::unwind::Caller{static_cast<const uintptr_t*>(__builtin_frame_address(0)), __func__, \
                            ::memlog::arch::CallerSp(MEMLOG_CALLER_SP())})
