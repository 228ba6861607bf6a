// The signals that a setting may name, and when MEMLOG_SNAPSHOT asks for snapshots.
#pragma once

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstring>
#include <optional>
#include <string_view>

#include "text/quantities.h"

namespace memlog::text {

inline bool take_prefix(std::string_view& value, std::string_view prefix) {
  if (value.size() < prefix.size() || !equal_ignoring_case({value.data(), prefix.size()}, prefix))
    return false;
  value.remove_prefix(prefix.size());
  return true;
}

/// Only signals that a person sends: the others report faults, or carry the CPU samples.
inline std::optional<uint64_t> parse_users_signal(std::string_view value) {
  value = trimmed(value);
  take_prefix(value, "SIG");
  const auto first_real_time = static_cast<uint64_t>(SIGRTMIN);
  const bool is_real_time = take_prefix(value, "RTMIN");
  if (is_real_time && value.empty()) return first_real_time;
  if ((is_real_time && !take_prefix(value, "+")) || value.find('.') != std::string_view::npos)
    return std::nullopt;
  const std::optional<uint64_t> count = parse_quantity(value, {{"", 1}});
  for (const int signal : {SIGUSR1, SIGUSR2, SIGHUP, SIGINT, SIGQUIT, SIGALRM, SIGWINCH, SIGPWR}) {
    if (!is_real_time &&
        (equal_ignoring_case(value, sigabbrev_np(signal)) || count == static_cast<uint64_t>(signal)))
      return signal;
  }
  if (!count || *count > NSIG) return std::nullopt;
  const uint64_t signal = *count + (is_real_time ? first_real_time : 0);
  if (signal < first_real_time || signal > static_cast<uint64_t>(SIGRTMAX)) return std::nullopt;
  return signal;
}

struct SnapshotPlan {
  bool is_wanted = false;  ///< Even if only by memlog_snapshot() or from outside.
  bool at_exit = false;
  uint64_t signals = 0;    ///< Bit N - 1 stands for signal N.
  uint64_t period_ns = 0;  ///< The shortest that was given.
};

inline constexpr char snapshot_plan_form[] =
    "exit, a signal such as USR1, a period of at least 1ms such as 30s, manual or off, with commas between";

inline std::optional<SnapshotPlan> parse_snapshot_plan(std::string_view list) {
  constexpr uint64_t shortest_period_ns = 1'000'000;
  constexpr uint64_t longest_period_ns = uint64_t{1} << 60;
  SnapshotPlan plan;
  for (const std::string_view word : {"off", "0", "no", "none", "false"}) {
    if (equal_ignoring_case(trimmed(list), word)) return plan;
  }
  while (!list.empty()) {
    const size_t length = std::min(list.find(','), list.size());
    const std::string_view item = trimmed({list.data(), length});
    list.remove_prefix(std::min(length + 1, list.size()));
    if (item.empty()) continue;
    plan.is_wanted = true;
    if (equal_ignoring_case(item, "exit")) {
      plan.at_exit = true;
    } else if (const std::optional<uint64_t> period_ns = parse_time_ns(item)) {
      if (*period_ns < shortest_period_ns) return std::nullopt;
      plan.period_ns = std::min(*period_ns, plan.period_ns != 0 ? plan.period_ns : longest_period_ns);
    } else if (!equal_ignoring_case(item, "manual")) {
      // A bare number is likelier a period that lacks its unit than a signal.
      const std::optional<uint64_t> signal = parse_users_signal(item);
      if (!signal || (item[0] >= '0' && item[0] <= '9')) return std::nullopt;
      plan.signals |= uint64_t{1} << (*signal - 1);
    }
  }
  return plan.is_wanted ? std::optional(plan) : std::nullopt;
}

}  // namespace memlog::text
