// Keeps the tracer's memory out of what mlockall locks, and so out of the program's RLIMIT_MEMLOCK.
#pragma once

namespace memlog::os {

/// After an mlockall that succeeded.
void unlock_own_memory();

/// For an mlockall with MCL_CURRENT that the limit refused: does its work on all but the tracer's memory.
/// False, with nothing changed, if even that is too much.
bool lock_programs_memory(int flags);

}  // namespace memlog::os
