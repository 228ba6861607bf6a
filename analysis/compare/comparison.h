// What changed between a baseline and a run, as plain data.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace memlog {

/// The figures of a row that are compared.
struct Figures {
  uint64_t peak_bytes = 0;
  uint64_t allocated_bytes = 0;
  uint64_t allocations = 0;
  uint64_t live_bytes = 0;

  bool operator==(const Figures&) const = default;
};

enum class Presence : uint8_t {
  both,
  added,     ///< Not in the baseline: `before` is zero.
  removed,   ///< Only in the baseline: `after` is zero.
  unlisted,  ///< The baseline folded some rows into `other`: `before` is the most that this one can have had.
};

struct Change {
  std::string name;
  Presence presence = Presence::both;
  Figures before;
  Figures after;
  /// One standard error of the difference, where sampling makes either side an estimate.
  Figures error;
};

struct Comparison {
  std::string baseline;  ///< Its path.
  Change total;
  std::vector<Change> rows;  ///< Every row that changed, largest change first.
  uint64_t unchanged_rows = 0;
  std::vector<std::string> warnings;
};

}  // namespace memlog
