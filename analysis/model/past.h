// The facts that a log of bounded size has in place of its old events. They come as events too, in this
// order:
//
//   along the time      Levels that take every site from one true state of the heap to the next
//   at the last moment  Levels that go back to nothing; then each Witness; then sums, which change no level
//   after those         the blocks that are still live, as ordinary allocations
//
// A state's falls come before its rises, and a witness is a part of a true state. So no sum of sites ever
// holds more than it once really did, however they are grouped.
//
// A fact is all 8-byte numbers, and those that a log lacks are 0: new ones go last, and so do new facts.
#pragma once

#include <cstdint>
#include <variant>

#include "memlog/analysis/query.h"

namespace memlog::past {

// Of one site in one process.

struct Level {
  uint64_t added_bytes;  ///< Modulo 2^64.
  double added_variance;
};

/// Blocks of one size class that came and went.
struct Churn {
  uint64_t allocated_bytes;
  uint64_t size_bytes;  ///< One of the class.
  uint64_t temporary;
  double count;
  double count_variance;
  double bytes_variance;
};

/// The peaks of the groups that it belongs to. No row can have held more than the sum of its groups' peaks.
struct Ceilings {
  uint64_t site_bytes;
  uint64_t tag;  ///< Tells apart the tags that there are without rules.
  uint64_t tag_bytes;
  uint64_t process_bytes;
  uint64_t total_bytes;
};

/// Equal blocks that their process never freed. The first three are as in a Block.
struct Remnant {
  uint64_t size_bytes;
  uint64_t bytes;
  double count;
  uint64_t copies;
  Duration last_born;
  Duration oldest_age;
  double age_sum_ns;
};

// Of one kind of memory.

/// The Levels up to the next one raise the sites of one group to what they held at its peak, and lower them.
struct Witness {
  Duration time;
  uint64_t is_last;  ///< It only ends the one before.
};

/// In one process.
struct Strays {
  uint64_t unmatched;
  uint64_t inherited;
  uint64_t overwrites;
};

// RSS. Its timeline comes as ordinary readings.

struct RssOfProcess {
  uint64_t peak_bytes;
  uint64_t others_share_bytes;
};

struct RssUnknown {
  Duration from;
  Duration to;
};

/// It follows the others.
struct RssOfRun {
  uint64_t peak_bytes;
  uint64_t is_partial;
  uint64_t peak_pss_bytes;
  uint64_t pss_round;
  uint64_t round_pss_bytes;
};

/// How many snapshots a process took.
struct Snapshots {
  uint64_t count;
};

// What the live heap needs in order to go on.

/// The allocations that follow were made at this time.
struct Born {
  Duration time;
};

/// No allocation so far is its thread's latest.
struct Outdated {};

/// Addresses that a process has mapped or reserved.
struct MappedRange {
  uint64_t start;
  uint64_t end;
  uint64_t object;
  uint64_t offset;
  uint64_t is_reserved;
};

/// A part of the memory of the next Mapped.
struct MappedPiece {
  uint64_t start;
  uint64_t end;
  uint64_t range_count;
  uint64_t object;
};

struct Mapped {
  uint64_t size_bytes;
  uint64_t is_latest;
};

/// What a thread has said of its next mapping.
struct NextBacking {
  uint64_t object;
  uint64_t offset;
  uint64_t is_reserved;
};

using Fact = std::variant<Level, Churn, Ceilings, Remnant, Witness, Strays, RssOfProcess, RssUnknown,
                          RssOfRun, Snapshots, Born, Outdated, MappedRange, MappedPiece, Mapped, NextBacking>;

}  // namespace memlog::past
