// What a report's figures can be taken for. Everything that puts them into words goes by this, so that
// nothing states the unknown as known.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "memlog/analysis/report.h"

namespace memlog {

struct Certainty {
  bool is_estimate = false;  ///< The figures come from samples.
  bool is_untraced = false;  ///< None of this memory reached the tracer, so there are no figures.
  bool has_gaps = false;     ///< Allocations were paused, lost or untraced: the figures are of the rest.
  bool lacks_frees = false;  ///< Only bytes allocated and allocations mean anything.

  /// What a zero stands for, such as `none sampled`. Empty where it is a fact.
  [[nodiscard]] std::string_view zero() const;

  /// `figure` spells `value`. An estimate gets a `~`, or becomes `none sampled`.
  [[nodiscard]] std::string spell(uint64_t value, const std::string& figure) const;
  [[nodiscard]] std::string bytes(uint64_t value) const;
  [[nodiscard]] std::string short_count(uint64_t value) const;
  /// The same for a figure that is worked out from others, and so may be zero whatever was sampled.
  [[nodiscard]] std::string about(const std::string& figure) const {
    return is_estimate ? '~' + figure : figure;
  }
};

/// Of the memory that `view` shows, which need not be the report's own view.
Certainty certainty_of(const Report& report, View view);
inline Certainty certainty_of(const Report& report) { return certainty_of(report, report.view); }

/// Whether this is a leaks view whose rows would only repeat what was allocated.
inline bool leaks_are_unknown(const Report& report) {
  return report.view == View::leaks && report.frees_unrecorded;
}

inline constexpr std::string_view never_freed = "never freed";

/// What Usage::live_bytes is: `never_freed`, unless a free may have come later or been lost.
std::string live_label(const Report& report);

/// `2.31 s`, or `at least 2.31 s` if the log doesn't show the run's end.
std::string duration_text(const Report& report);

/// Whether the log says when and how the program ended.
bool end_is_known(const Process& process);

/// `116 MiB`, `at least 116 MiB` or `unknown`. Empty for a log that has nothing to say of RSS.
std::string peak_rss_text(const Report& report);

/// For each step of Report::rss_timeline, whether its value is a reading, and not just the last one repeated.
std::vector<bool> steps_with_rss(const Report& report);

/// What a reader must know of the figures, beyond the report's warnings.
struct Caveat {
  std::string label;
  std::string sentence;
};
std::vector<Caveat> caveats_of(const Report& report);

}  // namespace memlog
