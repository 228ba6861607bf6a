// Evaluates the DWARF expressions that unwind information may hold (DWARF 5, section 2.5).
#pragma once

#include <optional>

#include "arch/arch.h"
#include "unwind/byte_reader.h"
#include "unwind/checked_memory.h"

namespace memlog::unwind {

/// `pushed` starts the stack: the CFA, for a register's rule. Empty if the expression is malformed, runs
/// too long or reads unreadable memory.
std::optional<uintptr_t> evaluate(ByteReader code, std::optional<uintptr_t> pushed,
                                  const arch::Registers& registers, CheckedMemory& memory);

}  // namespace memlog::unwind
