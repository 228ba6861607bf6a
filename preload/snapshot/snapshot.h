// Takes a snapshot: stops the other threads, logs the process's regions and pointers, and lets them go on.
#pragma once

#include <string_view>

#include "format/snapshot.h"
#include "recorder/parking.h"
#include "snapshot/layout.h"

namespace memlog::snapshot {

inline constinit Origins origins;
/// Whether this process has forked. Until then, only the pages that it has changed are its own alone.
inline constinit std::atomic<bool> has_forked;

struct Request {
  format::SnapshotCause cause;
  std::string_view name{};
  bool insists = false;  ///< Take it even if a thread can't be stopped, and say so in it.
};

enum class Result : uint8_t { taken, try_again, failed };

/// `self` describes the calling thread, whose signals must be blocked. It needs little of that thread's
/// stack.
Result take(const Request& request, const ParkedThread& self);

/// In a forked child, whose parent may have been taking one.
void forget_parents_snapshot();

}  // namespace memlog::snapshot
