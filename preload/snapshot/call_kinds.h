// The system calls that a signal can interrupt, and what it takes to go on with each.
#pragma once

#include <cstdint>
#include <optional>

#include "os/call_filters.h"

namespace memlog::snapshot {

struct CallKind {
  enum class Way : uint8_t {
    unknown,
    repeat,    ///< It has no timeout, a fixed deadline, or a timeout that the kernel has counted down.
    restart,   ///< The kernel has kept its deadline for restart_syscall, until the handler returns.
    timed,     ///< Nothing says how much of its timeout is left.
    transfer,  ///< It may be on a socket with a timeout, and may have moved some of its bytes.
  };
  Way way = Way::unknown;
  int8_t timeout_argument = -1;
  bool is_in_ms = false;  ///< Otherwise that argument points at a timespec.
  long mask_address = 0;  ///< Of the signal mask that it sets while it waits, if any.
  bool sends = false;
  bool is_countable = false;  ///< Its second and third arguments are the bytes to move.
  bool wants_all = false;     ///< It returns early only for a signal or an error.
};

CallKind kind_of(const os::SystemCall& call);

uint64_t timeout_ns(const os::SystemCall& call, const CallKind& kind);
/// Of a transfer's socket. 0 if it has none, or is no socket.
uint64_t socket_timeout_ns(long descriptor, const CallKind& kind);

/// What a call's first argument must have been, where the others or a convention tell.
std::optional<long> implied_first_argument(const os::SystemCall& call);

}  // namespace memlog::snapshot
