// What the code before a return address says, for where unwind tables say nothing.
#pragma once

#include <cstdint>
#include <optional>

namespace memlog::unwind {

/// Nothing unless `address` follows a call in a module's code. Otherwise the function called, past any PLT
/// stub, or 0 if only a register said.
std::optional<uintptr_t> callee_before(uintptr_t address);

/// Whether callee_before() has a value. It remembers those that do.
bool is_return_address(uintptr_t address);

}  // namespace memlog::unwind
