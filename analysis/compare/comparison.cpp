#include "compare/comparison.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

namespace memlog {

Figures joint_error(const Figures& a, const Figures& b) {
  Figures joint;
  for (const Measure& measure : measures) {
    joint.*measure.member = static_cast<uint64_t>(std::hypot(a.*measure.member, b.*measure.member));
  }
  return joint;
}

bool Comparison::knows(const Measure& measure) const {
  if (before.is_untraced || after.is_untraced) return false;
  if (is_of_holders) return measure.member == &Figures::live_bytes;
  const bool needs_frees = measure.member == &Figures::peak_bytes || measure.member == &Figures::live_bytes;
  return !needs_frees || !(before.lacks_frees || after.lacks_frees);
}

std::string_view Comparison::label_of(const Measure& measure) const {
  return measure.member == &Figures::live_bytes ? live_label : measure.label;
}

bool Comparison::is_change(const Change& change, const Measure& measure) const {
  // A run with gaps may have had any amount more. If both have them, what was recorded is the question.
  const Certainty& lower = change.difference(measure) < 0 ? after : before;
  if (lower.has_gaps && before.has_gaps != after.has_gaps) return false;
  const auto size = static_cast<uint64_t>(std::abs(change.difference(measure)));
  return knows(measure) && size > NoiseFloor::standard_errors * change.error.*measure.member;
}

std::string_view Comparison::no_change() const {
  if (before.has_gaps != after.has_gaps) return "not known to have changed";
  return is_estimate() ? "within the sampling error" : "unchanged";
}

std::vector<const Change*> Comparison::sure_changes() const {
  std::vector<const Change*> changes;
  for (const Change& change : rows) {
    if (std::ranges::any_of(measures, [&](const Measure& measure) { return is_change(change, measure); }))
      changes.push_back(&change);
  }
  return changes;
}

std::string_view Comparison::presence_of(const Change& change) const {
  switch (change.presence) {
    case Presence::added:
      return before.has_gaps ? "none recorded before" : before.is_estimate ? "none sampled before" : "new";
    case Presence::removed: return after.zero().empty() ? "gone" : after.zero();
    case Presence::unlisted: return "at least";
    default: return "";
  }
}

std::vector<std::string> Comparison::caveats() const {
  std::vector<std::string> sentences;
  const auto add = [&](bool Certainty::*flaw, std::string_view what, std::string_view consequence) {
    if (!(before.*flaw) && !(after.*flaw)) return;
    const char* runs = !(after.*flaw) ? "the baseline" : before.*flaw ? "both runs" : "this run";
    sentences.push_back(fmt::format("In {} {}, so {}.", runs, what, consequence));
  };
  add(&Certainty::is_untraced, "the heap was not traced", "nothing can be compared");
  if (!sentences.empty()) return sentences;
  add(&Certainty::has_gaps, "some allocations were not recorded", "the true figures there may be higher");
  add(&Certainty::lacks_frees, "no frees were recorded", "only what was allocated is compared");
  return sentences;
}

}  // namespace memlog
