// What a CFI row comes to for nearly all compiled code: a word's worth, cached for the whole process.
#pragma once

#include <cstdint>

#include "unwind/cfi.h"

namespace memlog::unwind {

struct FrameRule {
  enum Kind : uint8_t {
    unknown,    ///< Not in the cache.
    outermost,  ///< Also code without unwind information.
    from_sp,    ///< The CFA is the stack pointer plus cfa_offset.
    from_fp,    ///< The CFA is the frame pointer plus cfa_offset.
    realigned,  ///< The CFA is stored at the frame pointer plus cfa_offset; the frame pointer points at the
                ///< caller's.
    complex,    ///< Needs every register.
  };

  uint64_t kind : 4 = unknown;
  int64_t cfa_offset : 24 = 0;
  int64_t return_offset : 18 = 0;  ///< From the CFA.
  int64_t fp_offset : 18 = 0;      ///< From the CFA; 0 if the function leaves the frame pointer alone.
};
static_assert(sizeof(FrameRule) == sizeof(uint64_t));

FrameRule simplified(const CfiRow& row);

FrameRule cached_rule(uintptr_t pc);
void cache_rule(uintptr_t pc, FrameRule rule);
void forget_cached_rules();

}  // namespace memlog::unwind
