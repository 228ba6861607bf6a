// The end of a log's first block, where the run's processes leave notes for each other and for the launcher.
// It means something only while they run, so no report reads it.
#pragma once

#include <algorithm>
#include <cstdint>

#include "format/layout.h"

namespace memlog::format {

/// Each note is one word, so that it is never seen half written. A process's place is its serial modulo
/// `places`: a later one may take it, and whoever reads a note must manage without.
struct Board {
  static constexpr uint32_t places = 64;

  /// The tracer answers a request for a snapshot here, at its ticket modulo the count.
  uint32_t snapshot_answers[8];
  uint64_t creator_pid_namespace;  ///< With FileHeader::creator_pid, tells whose run this is. 0 if unknown.
  uint64_t presences[places];
  uint64_t footprints[places];
  /// Hashes of files in which a process has searched for an allocator in vain, each at its value modulo the
  /// count.
  uint32_t searched_files[32];
  /// Likewise the keys of the Function records that the log holds.
  uint64_t logged_functions[16];
  uint64_t spares[16];  ///< Room that is free again: see spare_room.h.
};
inline constexpr uint32_t board_offset = block_bytes - sizeof(Board);

/// The C library keeps this signal for itself, and so lets no thread block it. Sent by sigqueue to a traced
/// process, with a ticket for its value, it asks for a snapshot.
inline constexpr int snapshot_signal = 33;
inline constexpr uint32_t most_snapshot_ticket = (1U << 31) - 1;
constexpr uint32_t snapshot_answer(uint32_t ticket, bool is_taken) {
  return ticket << 1 | (is_taken ? 1 : 0);
}

/// Notes have room only for this much of a serial.
inline constexpr uint32_t noted_serial_mask = (1U << 24) - 1;

/// A process whose end nobody has logged yet.
struct Presence {
  /// The kernel numbers namespaces densely, so these bits tell them apart.
  static constexpr uint32_t namespace_mask = (1U << 18) - 1;

  uint64_t serial : 24;
  uint64_t pid : 22;
  uint64_t pid_namespace : 18;
};

/// How much of a process's resident memory is the tracer's: now, and at most so far.
struct Footprint {
  static constexpr uint64_t unit_bytes = 4096;
  static constexpr uint64_t most_units = (1U << 20) - 1;

  uint64_t serial : 24;
  uint64_t units : 20;
  uint64_t peak_units : 20;

  static Footprint of(uint32_t serial, uint64_t size_bytes, uint64_t peak_bytes) {
    return {serial & noted_serial_mask, std::min(size_bytes / unit_bytes, most_units) & most_units,
            std::min(peak_bytes / unit_bytes, most_units) & most_units};
  }
};

}  // namespace memlog::format
