// A comparison's figures in words, as the text and Markdown reports share them. Nothing is escaped.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "compare/comparison.h"

namespace memlog {

/// `+1.20 MiB (+25%)`. Empty for no change.
std::string difference_text(const Comparison& comparison, const Change& change, const Measure& measure);

/// One run's figure, or the word that stands for its zero.
std::string figure_text(const Certainty& certainty, const Figures& figures, const Measure& measure);

/// `new`, `gone`, `was parse`, `moved from parse`, or nothing.
std::string origin_of(const Comparison& comparison, const Change& change);

/// The figures in which one of `changes` changed.
std::vector<Measure> changed_measures(const Comparison& comparison,
                                      const std::vector<const Change*>& changes);

/// What a table of `shown_count` rows leaves out: `3 more changed less`, `26 unchanged`.
std::vector<std::string> rest_of(const Comparison& comparison, size_t shown_count);

/// `parse is now read_input`, and a few more.
std::string renamed_text(const Comparison& comparison);

/// `No tag changed.`, or less if that isn't known.
std::string nothing_changed(const Comparison& comparison, std::string_view noun);

}  // namespace memlog
