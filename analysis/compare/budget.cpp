#include "compare/budget.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "base/shown_name.h"
#include "base/units.h"

namespace memlog {
namespace {

bool grew_too_much(const Change& change, const Measure& measure, NoiseFloor noise, double max_percent) {
  const uint64_t before = change.before.*measure.member + change.taken.*measure.member;
  const uint64_t after = change.after.*measure.member;
  if (after <= before || after - before <= noise.of(change, measure)) return false;
  return static_cast<double>(after - before) * 100 > static_cast<double>(before) * max_percent;
}

std::string growth_of(const Comparison& comparison, const Change& change, const Measure& measure) {
  const auto format = measure.is_bytes ? format_bytes : format_count;
  const uint64_t before = change.before.*measure.member;
  const uint64_t after = change.after.*measure.member;
  const std::string_view label =
      comparison.knows(measure) ? comparison.label_of(measure) : "bytes allocated so far";
  const std::string now = comparison.after.about(format(after));
  if (before == 0) {
    const std::string_view zero = comparison.before.zero();
    return fmt::format("{} {} ({})", label, now, zero.empty() ? "new" : fmt::format("{} before", zero));
  }
  return fmt::format("{} {}+{:.1f}% ({}{} to {})", label, comparison.is_estimate() ? "~" : "",
                     100 * static_cast<double>(after - before) / static_cast<double>(before),
                     change.presence == Presence::unlisted ? "at most "
                     : comparison.before.has_gaps          ? "a recorded "
                                                           : "",
                     comparison.before.about(format(before)), now);
}

/// Rounding must not make a figure look equal to the limit that it breaks.
std::string bytes_beside(uint64_t bytes, uint64_t other_bytes) {
  const std::string rounded = format_bytes(bytes);
  return rounded == format_bytes(other_bytes) ? format_count(bytes) + " B" : rounded;
}

using BytesOf = std::function<uint64_t(const Usage&)>;

std::string largest_holders(const Report& report, const BytesOf& bytes_of) {
  constexpr size_t most_named = 3;
  std::vector<const Row*> rows;
  for (const auto* list : {&report.rows, &report.other_rows}) {
    for (const Row& row : *list) {
      if (!row.is_other && bytes_of(row.usage) > 0) rows.push_back(&row);
    }
  }
  std::ranges::stable_sort(rows, std::greater{}, [&](const Row* row) { return bytes_of(row->usage); });
  rows.resize(std::min(rows.size(), most_named));
  std::vector<std::string> holders;
  holders.reserve(rows.size());
  for (const Row* row : rows)
    holders.push_back(
        fmt::format("{} ({})", shown_name_of(*row), certainty_of(report).bytes(bytes_of(row->usage))));
  return fmt::to_string(fmt::join(holders, ", "));
}

/// `what` is the figure's name, with `{}` for the figure.
Verdict judge_bytes(const Report& report, uint64_t bytes, std::string what, const char* flag,
                    uint64_t max_bytes, const BytesOf& held, std::string_view verb = "held") {
  const Certainty certainty = certainty_of(report);
  if (certainty.lacks_frees) what = "{} allocated, in a log that records no frees,";
  const auto spell = [&](uint64_t value, uint64_t other) {
    return value == other ? format_bytes(value) : bytes_beside(value, other);
  };
  Verdict verdict{flag, spell(max_bytes, bytes),
                  fmt::format(fmt::runtime(what), certainty.about(spell(bytes, max_bytes)))};
  if (bytes > max_bytes) {
    verdict.breaches = {fmt::format("{} is past {} {}; most {} by {}", verdict.judged, flag, verdict.limit,
                                    certainty.lacks_frees ? "allocated" : verb,
                                    largest_holders(report, held))};
  }
  if (verdict.judged.ends_with(',')) verdict.judged.pop_back();
  if (report.suppressed_blocks != 0)
    verdict.judged +=
        fmt::format(", besides {} that is suppressed", certainty.bytes(report.suppressed_bytes));
  return verdict;
}

}  // namespace

Verdict judge_growth(const Comparison& comparison, double max_percent) {
  Verdict verdict{"--max-growth", fmt::format("{}%", max_percent)};
  const auto judge = [&](const Change& change) {
    std::vector<std::string> growths;
    for (const Measure& measure : measures) {
      // What is left at exit is --max-leaked's to judge. A holder has no other figure.
      if ((measure.member == &Figures::live_bytes) != comparison.is_of_holders) continue;
      if (grew_too_much(change, measure, comparison.noise, max_percent)) {
        growths.push_back(growth_of(comparison, change, measure));
      }
    }
    if (growths.empty()) return;
    verdict.rows.push_back(change.name);
    verdict.breaches.push_back(fmt::format("{} grew past --max-growth {}%: {}", shown_name_of(change),
                                           max_percent, fmt::join(growths, ", ")));
  };
  judge(comparison.total);
  std::ranges::for_each(comparison.rows, judge);
  const uint64_t rows = comparison.rows.size() + comparison.unchanged_rows;
  verdict.judged = fmt::format(
      "{} of the total and of {}",
      comparison.is_of_holders ? "the retained bytes" : "the peak, the bytes allocated and the allocations",
      format_count_of(rows, "row"));
  return verdict;
}

Verdict judge_peak(const Report& report, uint64_t max_bytes) {
  const char* what = certainty_of(report).has_gaps ? "the recorded peak of {}" : "the peak of {}";
  return judge_bytes(report, report.total.usage.peak_bytes, what, "--max-peak", max_bytes,
                     &Usage::bytes_at_peak);
}

Verdict judge_leaked(const Report& report, uint64_t max_bytes) {
  return judge_bytes(report, report.total.usage.live_bytes, "{} " + live_label(report), "--max-leaked",
                     max_bytes, &Usage::live_bytes);
}

Verdict judge_unreachable(const Report& report, uint64_t max_bytes) {
  const auto lost_bytes = [](const Usage& usage) { return usage.unreachable.bytes; };
  return judge_bytes(report, lost_bytes(report.total.usage), "{} unreachable", "--max-unreachable", max_bytes,
                     lost_bytes, "lost");
}

}  // namespace memlog
