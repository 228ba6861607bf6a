// Steps out of frames with every register.
#pragma once

#include "arch/arch.h"

namespace memlog::snapshot {

/// Moves `registers`, which are of an instruction in progress, out to the first frame of which
/// `has_arrived(pc, callees_pc)` holds. False, with `registers` unchanged, if none within a few frames does.
bool leave_frames(arch::Registers& registers, bool (*has_arrived)(uintptr_t pc, uintptr_t callees_pc));

}  // namespace memlog::snapshot
