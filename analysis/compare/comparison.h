// What changed between a baseline and a run, as plain data.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/certainty.h"

namespace memlog {

/// The figures of a row that are compared.
struct Figures {
  uint64_t peak_bytes = 0;
  uint64_t allocated_bytes = 0;
  uint64_t allocations = 0;
  uint64_t live_bytes = 0;

  bool operator==(const Figures&) const = default;
};

/// One of the figures, for code that treats them alike.
struct Measure {
  uint64_t Figures::*member;
  std::string_view field;  ///< Its name in JSON and CSV.
  std::string_view label;  ///< Its name for people.
  bool is_bytes;
};

inline constexpr std::array measures{
    Measure{&Figures::peak_bytes, "peak_bytes", "peak", true},
    Measure{&Figures::allocated_bytes, "allocated_bytes", "allocated", true},
    Measure{&Figures::allocations, "allocations", "allocations", false},
    Measure{&Figures::live_bytes, "live_bytes", "never freed", true},
};

/// Of a difference or a sum, given one standard error of each side.
Figures joint_error(const Figures& a, const Figures& b);

enum class Presence : uint8_t {
  both,
  added,     ///< Not in the baseline: `before` is zero.
  removed,   ///< Only in the baseline: `after` is zero.
  unlisted,  ///< The baseline folded some rows into `other`: `before` is the most that this one can have had.
};

constexpr std::string_view name_of(Presence presence) {
  constexpr std::array<std::string_view, 4> names{"both", "added", "removed", "unlisted"};
  return names[static_cast<size_t>(presence)];
}

/// One stack of a row, known by its functions, since lines move between builds.
struct StackChange {
  std::vector<Frame> frames;  ///< Innermost first, and of this run if it has the stack.
  Figures before;
  Figures after;
};

struct Change {
  std::string name;
  Presence presence = Presence::both;
  Figures before;
  Figures after;
  /// One standard error of the difference, where sampling makes either side an estimate.
  Figures error;
  std::string shown_name{};   ///< As in a Row.
  std::string former_name{};  ///< That of the row that went, if this one came in its place with like figures.
  std::string took_from{};    ///< A row that lost what this one gained, as when code moves between functions.
  Figures taken{};            ///< A budget allows it this much more.
  /// Only for the page: those that changed most, or without Comparison::knows_stacks the largest.
  std::vector<StackChange> stacks{};

  [[nodiscard]] int64_t difference(const Measure& measure) const {
    return static_cast<int64_t>(after.*measure.member - before.*measure.member);
  }
};

/// Differences up to these are what runs of one program show among themselves.
struct NoiseFloor {
  uint64_t bytes = uint64_t{16} << 10;
  uint64_t allocations = 100;
  /// Gates judge thousands of estimates at once, so the usual two or three would raise false alarms.
  static constexpr uint64_t standard_errors = 4;

  [[nodiscard]] uint64_t of(const Change& change, const Measure& measure) const {
    return (measure.is_bytes ? bytes : allocations) + standard_errors * change.error.*measure.member;
  }
};

struct Comparison {
  std::string baseline;  ///< Its path.
  Change total;
  std::vector<Change> rows;  ///< Every row whose figures differ, largest change first.
  uint64_t unchanged_rows = 0;
  std::vector<std::pair<std::string, std::string>> renamed;  ///< Former and present names.
  bool knows_stacks = false;                                 ///< The baseline has them.
  NoiseFloor noise;
  std::vector<std::string> warnings;
  Certainty before;
  Certainty after;
  std::string live_label{never_freed};
  bool is_of_holders = false;  ///< Only live bytes mean anything: those that the rows retain.
  /// Of the totals, each if its run has a snapshot that tells.
  std::optional<uint64_t> unreachable_before_bytes;
  std::optional<uint64_t> unreachable_after_bytes;

  [[nodiscard]] bool is_estimate() const { return before.is_estimate || after.is_estimate; }
  /// Whether both runs have the figure.
  [[nodiscard]] bool knows(const Measure& measure) const;
  [[nodiscard]] std::string_view label_of(const Measure& measure) const;
  /// Whether the figure is known, and differs by more than sampling or one run's gaps explain.
  [[nodiscard]] bool is_change(const Change& change, const Measure& measure) const;
  /// What can be said of any other figure: `unchanged`, or less.
  [[nodiscard]] std::string_view no_change() const;
  /// The rows that changed in some figure.
  [[nodiscard]] std::vector<const Change*> sure_changes() const;
  /// `new` or `gone`, but only where a row's absence is a fact. Empty for a row that both runs have.
  [[nodiscard]] std::string_view presence_of(const Change& change) const;
  /// Sentences on what the comparison can't show.
  [[nodiscard]] std::vector<std::string> caveats() const;
};

}  // namespace memlog
