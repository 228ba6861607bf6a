#include "views/parts/snapshot_choice.h"

#include <algorithm>
#include <tuple>

namespace memlog {
namespace {

using Known = SnapshotChoice::Known;

bool is_whole(const Known& known) { return (known.gaps & format::gap_cut_off) == 0; }

}  // namespace

std::string name_of(const HeapSnapshot& snapshot) {
  if (!snapshot.name.empty()) return snapshot.name;
  switch (snapshot.cause) {
    case SnapshotCause::exit: return "exit";
    case SnapshotCause::signal: return "signal";
    case SnapshotCause::period: return "period";
    case SnapshotCause::outside: return "now";
    default: return "call";
  }
}

void SnapshotChoice::start_pass() {
  for (auto& [process, history] : processes_) history.said = {};
}

bool SnapshotChoice::meet(const HeapSnapshot& snapshot, Phase phase) {
  std::vector<Known>& known = processes_[snapshot.process].known;
  if (!known.empty() && snapshot.number <= known.back().number) return false;
  known.push_back({name_of(snapshot), snapshot.number, snapshot.time, snapshot.cause == SnapshotCause::exit,
                   snapshot.gaps, phase});
  return true;
}

std::span<const Known> SnapshotChoice::known(ProcessId process) const {
  const auto found = processes_.find(process);
  return found != processes_.end() ? std::span(found->second.known) : std::span<const Known>();
}

bool SnapshotChoice::answers_to_name(const Known& known) const {
  const std::string* name = at_ ? std::get_if<std::string>(&*at_) : nullptr;
  return name == nullptr || *name == known.name || *name == std::to_string(known.number);
}

const Known* SnapshotChoice::choose_shown(const History& history, bool past_window) const {
  const auto merit = [&](const Known& known) {
    const Duration* time = at_ ? std::get_if<Duration>(&*at_) : nullptr;
    const bool has_name = at_ && time == nullptr && std::get<std::string>(*at_) == known.name;
    return std::tuple(has_name, is_whole(known),
                      time != nullptr ? -std::chrono::abs(known.time - *time) : Duration{});
  };
  const Known* best = nullptr;
  for (const Known& known : history.known) {
    if ((known.phase == Phase::after_window && !past_window) || !answers_to_name(known)) continue;
    if (best == nullptr || merit(known) >= merit(*best)) best = &known;
  }
  return best;
}

const Known* SnapshotChoice::choose(ProcessId process, Role role) const {
  const auto found = processes_.find(process);
  if (found == processes_.end()) return nullptr;
  const History& history = found->second;
  const Known* shown = choose_shown(history, role == Role::judging);
  if (shown == nullptr || role == Role::shown || role == Role::judging) return shown;

  const auto is_usable = [](const Known& known) {
    return known.phase == Phase::in_window && is_whole(known);
  };
  const Known* first = std::find_if(history.known.data(), shown, is_usable);
  if (role == Role::first) return first != shown ? first : nullptr;
  if (at_ || !shown->at_exit) return nullptr;
  for (const Known* known = shown; known - first > 1;) {
    if (is_usable(*--known)) return known;
  }
  return nullptr;
}

bool SnapshotChoice::chooses_any() const {
  return std::ranges::any_of(processes_,
                             [&](const auto& entry) { return choose_shown(entry.second, true) != nullptr; });
}

/// Looking at every snapshot would be right without a second pass, but a run may have hundreds.
bool SnapshotChoice::guess(const History& history, const Known& known, Role role) const {
  const bool is_first = history.said[index_of(role)].value_or(0) == 0;
  if (role == Role::before_exit) return false;
  if (role == Role::first) return is_first && known.phase == Phase::in_window && !known.at_exit;
  if (!answers_to_name(known)) return false;
  // New snapshots after a pass has ended are those of a log that is being followed.
  return is_first || (!at_ && (known.at_exit || history.settled != 0));
}

bool SnapshotChoice::has_role(const HeapSnapshot& snapshot, Role role) {
  History& history = processes_.at(snapshot.process);
  std::optional<uint32_t>& said = history.said[index_of(role)];
  said = said.value_or(0);
  if (*said == snapshot.number) return true;
  const Known* chosen = snapshot.number <= history.settled           ? choose(snapshot.process, role)
                        : guess(history, history.known.back(), role) ? &history.known.back()
                                                                     : nullptr;
  if (chosen == nullptr || chosen->number != snapshot.number) return false;
  said = snapshot.number;
  return true;
}

bool SnapshotChoice::revise() {
  bool was_wrong = false;
  for (auto& [process, history] : processes_) {
    history.settled = history.known.back().number;
    for (size_t role = 0; role < role_count; ++role) {
      // A view that has looked at more than it needed can tell.
      const Known* right = history.said[role] ? choose(process, static_cast<Role>(role)) : nullptr;
      was_wrong |= right != nullptr && right->number != history.said[role];
    }
  }
  return was_wrong;
}

}  // namespace memlog
