// The hook for patching::HookKind::preserving.
#pragma once

#include "format/patching.h"
#include "hooks/call_shape.h"

namespace memlog {

/// What the hook has on the stack, up to its caller's frame.
struct PreservedFrame {
  Arguments arguments;
  Word scratch[2];
  Word result;  ///< Until it is replaced, what the caller had in that register.
  Word entry;
  uintptr_t record[2];
};

extern "C" [[gnu::visibility("hidden")]] format::patching::Hook memlog_preserving_hook;

/// The hook calls it, with all registers saved.
[[gnu::used]] void call_preserving(PreservedFrame& frame) asm("memlog_call_preserving");

}  // namespace memlog
