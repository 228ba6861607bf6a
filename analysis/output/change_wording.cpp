#include "output/change_wording.h"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>

#include "base/units.h"

namespace memlog {

std::string difference_text(const Comparison& comparison, const Change& change, const Measure& measure) {
  if (!comparison.is_change(change, measure)) return "";
  const int64_t difference = change.difference(measure);
  const auto size = static_cast<uint64_t>(std::abs(difference));
  const char* sign = difference > 0 ? "+" : "-";
  std::string text = comparison.is_estimate() ? "~" : "";
  text += sign + (measure.is_bytes ? format_bytes(size) : format_short_count(size));
  if (const uint64_t before = change.before.*measure.member; before > 0) {
    const std::string share = format_share(static_cast<double>(size), static_cast<double>(before));
    text += fmt::format(" ({}{})", share[0] == '<' || share[0] == '>' ? "" : sign, share);
  }
  return text;
}

std::string figure_text(const Certainty& certainty, const Figures& figures, const Measure& measure) {
  const uint64_t value = figures.*measure.member;
  if (value == 0 && !certainty.zero().empty()) return std::string(certainty.zero());
  return certainty.about(measure.is_bytes ? format_bytes(value) : format_count(value));
}

std::string origin_of(const Comparison& comparison, const Change& change) {
  if (!change.former_name.empty()) return "was " + change.former_name;
  if (!change.took_from.empty()) return "moved from " + change.took_from;
  return std::string(comparison.presence_of(change));
}

std::vector<Measure> changed_measures(const Comparison& comparison,
                                      const std::vector<const Change*>& changes) {
  std::vector<Measure> changed;
  std::ranges::copy_if(measures, std::back_inserter(changed), [&](const Measure& measure) {
    return std::ranges::any_of(changes,
                               [&](const Change* change) { return comparison.is_change(*change, measure); });
  });
  return changed;
}

std::vector<std::string> rest_of(const Comparison& comparison, size_t shown_count) {
  const size_t changed = comparison.sure_changes().size();
  std::vector<std::string> rest;
  if (shown_count < changed) rest.push_back(format_count(changed - shown_count) + " more changed less");
  if (const size_t count = comparison.unchanged_rows + comparison.rows.size() - changed; count > 0)
    rest.push_back(fmt::format("{} {}", format_count(count), comparison.no_change()));
  return rest;
}

std::string renamed_text(const Comparison& comparison) {
  constexpr size_t most_named = 3;
  const auto& renamed = comparison.renamed;
  std::string text;
  for (size_t i = 0; i < std::min(renamed.size(), most_named); ++i)
    text += fmt::format("{}{} is now {}", i == 0 ? "" : ", ", renamed[i].first, renamed[i].second);
  if (renamed.size() > most_named)
    text += fmt::format(", and {} more", format_count(renamed.size() - most_named));
  return text + ", to judge by the figures";
}

std::string nothing_changed(const Comparison& comparison, std::string_view noun) {
  return fmt::format("No {} {}changed.", noun,
                     comparison.no_change() == "unchanged" ? "" : "is known to have ");
}

}  // namespace memlog
