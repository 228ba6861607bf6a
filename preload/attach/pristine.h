// Putting the tracer back as the loader left it. It can't be unloaded, as a thread that was blocked in a hook
// may return to it much later. But with its variables as they were, the next attachment is like the first.
#pragma once

namespace memlog::attach {

/// Before anything has changed them. False if there is no memory.
bool save_variables();

/// Also unmaps all of the tracer's memory. No other thread may be using either.
void restore_variables();

}  // namespace memlog::attach
