// The checking build, libmemlog-check.so, compares every allocation's stack with libgcc's.
#pragma once

#include "recorder/definitions.h"

namespace memlog {

#ifdef MEMLOG_CHECK_STACKS
constexpr bool checks_stacks = true;
#else
constexpr bool checks_stacks = false;
#endif

// Only that build defines these.

void note_stack(StackIds::Set set, uint32_t id, StackHash hash);
/// Aborts unless `stack` is the id of the frames that _Unwind_Backtrace finds, whole or folded.
void check_stack(Definitions& definitions, uint32_t stack, unwind::Caller caller);

}  // namespace memlog
