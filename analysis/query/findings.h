// Report::findings. The heap view finds growth and churn; this adds what other views of its snapshots tell,
// and keeps the few that matter most.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "views/question.h"

namespace memlog {

inline bool has_findings(const Question& question) {
  return question.wants_findings && question.query.view == View::heap;
}

/// None unless the log has snapshots.
std::vector<Question> questions_for_findings(const Answer& heap);

/// `evidence` has the answers to those.
void settle_findings(Report& heap, const Query& query, std::span<const Report* const> evidence);

/// Of the process whose RSS ends furthest above its heap, if one ends far above it.
std::optional<Finding> rss_excess(const Report& heap, const Query& query);

}  // namespace memlog
