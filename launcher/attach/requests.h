// Answering a tracer that has met an allocator which only patches can trace.
#pragma once

#include <cstdint>

namespace memlog::launcher {

/// Serves the request that is waiting on `socket`, which must have SO_PASSCRED. One without the secret is
/// dropped. False if nobody has the socket's other end any more.
bool serve_request(int socket, uint64_t secret);

}  // namespace memlog::launcher
