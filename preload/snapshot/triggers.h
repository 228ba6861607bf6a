// When snapshots are taken: on a call, at exit, on a signal, periodically, or when asked from outside.
#pragma once

#include <string_view>

#include "recorder/process.h"

namespace memlog::snapshot {

/// In every process of a run, since whoever sends one of the settings' signals to all must not kill any.
void share_signals(const Allocator& allocator);
/// Once the process is being recorded, and has SIGBUS shared.
void start(const Allocator& allocator);
/// Deletes the timers, and gives format::snapshot_signal back.
void stop();

/// The C library takes format::snapshot_signal as it starts its first thread. This takes it back, and passes
/// on what is the library's.
void on_new_thread();

/// For memlog_snapshot.
void take_on_call(std::string_view name);
/// Does nothing unless the settings ask for it.
void take_at_exit();

/// To call before the process makes a copy of itself.
void note_fork();

}  // namespace memlog::snapshot
