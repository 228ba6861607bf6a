// What /proc says of the process's own threads.
#pragma once

#include <cstdint>

#include "os/call_filters.h"
#include "os/own_list.h"
#include "os/text.h"

namespace memlog::snapshot {

struct ThreadStatus {
  enum class State : uint8_t { gone, running, asleep, stuck };
  State state = State::gone;  ///< `stuck` is any wait that a signal doesn't end.
  uint32_t tid = 0;           ///< In the process's own namespace, which need not be that of /proc.
  bool takes_signal = false;  ///< format::snapshot_signal is neither blocked nor pending.
  os::Text<16> name;
};

struct Sleep {
  os::SystemCall call{-1};
  uintptr_t sp = 0;  ///< 0 if nothing is known.
  uintptr_t pc = 0;
};

/// The names of the entries in /proc/self/task. False without /proc.
bool list_threads(os::OwnList<uint32_t>& entries);

ThreadStatus status_of(uint32_t entry);
Sleep sleep_of(uint32_t entry);

/// False in a process that has changed its user, which may not read its threads' calls, and under an
/// emulator, where they are the emulator's.
bool are_sleeps_readable();

}  // namespace memlog::snapshot
