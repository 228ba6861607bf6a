// How a packed log codes its events: in blocks, each a set of columns of varints.
//
// Addresses are gone. No report can tell apart two blocks of memory with one shape (site and size), one
// thread and one epoch (the time between two time marks or marks), unless one is its thread's latest. So a
// free names only those, which in most programs repeat where addresses don't.
//
// A turn is a run of one thread's events. Threads are dealt among lanes that have their own columns, so that
// the chance order of two threads' turns doesn't break up what each of them repeats.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "model/event.h"

namespace memlog::packed {

/// The low bits of an entry in a lane's `operations`, with the columns that it reads.
enum Operation : uint8_t {
  allocate,         ///< shapes
  free_latest,      ///< The owner's latest allocation.
  free_earlier,     ///< shapes, ages (in epochs)
  free_unknown,     ///< A block that the log doesn't hold.
  allocate_by_tag,  ///< shapes
  free_by_tag,      ///< shapes
  time,             ///< times (the step)
  other,            ///< details: the EventKind, site, value, and the zigzag step from the last such address
};
inline constexpr uint8_t operation_bits = 7;
inline constexpr uint8_t in_pool = 1U << 3;
/// Another thread, given in the lane's `owners`, allocated the block.
inline constexpr uint8_t is_foreign = 1U << 4;
/// No free was logged, but the next allocation has the block's address.
inline constexpr uint8_t is_overwritten = 1U << 5;

/// Besides a time. A fact of a folded past may give the age of the blocks that follow.
constexpr bool starts_epoch(EventKind kind) { return kind == EventKind::mark || kind == EventKind::past; }

inline constexpr size_t lane_count = 8;

template <class Column>
struct Columns {
  struct Lane {
    Column operations;
    Column shapes;  ///< A shape's number from 1, or 0 for a new one, whose site and size are in `details`.
    Column ages;
    Column owners;
  };

  Column turn_threads;  ///< A block without turns ends the log.
  Column turn_lengths;
  Column times;
  Column details;
  std::array<Lane, lane_count> lanes;

  /// In the order in which they are stored: first all their sizes, and then their bytes.
  template <class Visitor>
  void for_each(Visitor visitor) {
    for (Column* column : {&turn_threads, &turn_lengths, &times, &details}) visitor(*column);
    for (Lane& lane : lanes) {
      for (Column* column : {&lane.operations, &lane.shapes, &lane.ages, &lane.owners}) visitor(*column);
    }
  }
};

inline constexpr size_t events_per_block = size_t{1} << 19;
inline constexpr size_t max_block_bytes = 64 * events_per_block;
/// Both sides forget all shapes on reaching this many, so that ever new sizes cost no memory.
inline constexpr size_t max_shapes = size_t{1} << 20;

struct Shape {
  uint64_t size_bytes = 0;
  SiteId site = SiteId::unknown;
};

}  // namespace memlog::packed
