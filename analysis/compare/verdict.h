// What became of one budget.
#pragma once

#include <algorithm>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace memlog {

struct Verdict {
  /// The worst is last.
  enum class Outcome : uint8_t { kept, broken, not_judged };

  std::string flag;                     ///< `--max-peak`
  std::string limit;                    ///< `500 MiB`
  std::string judged{};                 ///< The figure that was set against the limit, in words.
  std::vector<std::string> breaches{};  ///< A sentence for each.
  std::vector<std::string> rows{};      ///< The Change::name of each row that grew too much.
  std::string refusal{};                ///< Why it can't be judged, if so.

  [[nodiscard]] Outcome outcome() const {
    return !refusal.empty() ? Outcome::not_judged : breaches.empty() ? Outcome::kept : Outcome::broken;
  }
};

constexpr std::string_view name_of(Verdict::Outcome outcome) {
  using enum Verdict::Outcome;
  return outcome == kept ? "kept" : outcome == broken ? "broken" : "not judged";
}

inline Verdict::Outcome worst_of(const std::vector<Verdict>& verdicts) {
  auto worst = Verdict::Outcome::kept;
  for (const Verdict& verdict : verdicts) worst = std::max(worst, verdict.outcome());
  return worst;
}

}  // namespace memlog
