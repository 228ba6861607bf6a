// Which snapshot of each process a report shows.
//
// A view must look while the live heap is as the snapshot saw it, and only a pass's end tells which snapshot
// was the last, or the nearest to a time. So the first pass guesses, and is repeated if it guessed wrong.
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "model/heap_snapshot.h"

namespace memlog {

/// Its own name, or else its cause's.
std::string name_of(const HeapSnapshot& snapshot);

class SnapshotChoice {
 public:
  enum class Role : uint8_t {
    shown,        ///< Up to the window's end.
    judging,      ///< The same, but past the window too: it says which of the surviving blocks are lost.
    first,        ///< In the window and before the one shown: growth is measured from it.
    before_exit,  ///< Between those two and last, if the one shown is at exit and nobody asked for it.
  };
  enum class Phase : uint8_t { before_window, in_window, after_window };

  struct Known {
    std::string name;
    uint32_t number = 0;
    Duration time{};
    bool at_exit = false;
    uint32_t gaps = 0;
    Phase phase = Phase::in_window;
  };

  explicit SnapshotChoice(std::optional<Moment> at) : at_(std::move(at)) {}

  void start_pass();
  /// Before anyone asks about it. Says whether no pass has met it before.
  bool meet(const HeapSnapshot& snapshot, Phase phase);
  /// Of several that are said to have a role in one process, the last one counts.
  bool has_role(const HeapSnapshot& snapshot, Role role);
  /// After a pass: whether has_role said something that has turned out wrong.
  bool revise();

  [[nodiscard]] std::span<const Known> known(ProcessId process) const;
  /// By what is known so far. Null if there is none.
  [[nodiscard]] const Known* choose(ProcessId process, Role role) const;

  /// Whether any process has a snapshot that Query::at may mean.
  [[nodiscard]] bool chooses_any() const;

 private:
  static constexpr size_t role_count = 4;

  struct History {
    std::vector<Known> known;
    uint32_t settled = 0;  ///< The last number that was known when a pass ended.
    /// By role, in this pass: unset if nobody asked, and else the last number said to have it, or 0.
    std::array<std::optional<uint32_t>, role_count> said{};
  };

  [[nodiscard]] bool answers_to_name(const Known& known) const;
  [[nodiscard]] const Known* choose_shown(const History& history, bool past_window) const;
  [[nodiscard]] bool guess(const History& history, const Known& known, Role role) const;

  std::optional<Moment> at_;
  std::map<ProcessId, History> processes_;
};

}  // namespace memlog
