#include "aggregate/follower.h"

#include <optional>

#include "aggregate/report_builder.h"

namespace memlog {

struct Follower::State {
  State(Workspace& workspace, const Query& query) : selection(workspace, query) {}

  Selection selection;
  std::optional<ReportBuilder> builder;
};

Follower::Follower(Workspace& workspace, const Query& query)
    : state_(std::make_unique<State>(workspace, query)) {}

Follower::~Follower() = default;

Report Follower::refresh() {
  Selection& selection = state_->selection;
  std::optional<ReportBuilder>& builder = state_->builder;
  const EventSink sink = [&](std::span<const Event> events, double /*fraction_read*/) {
    builder->feed(events);
  };
  const auto read_from_start = [&] {
    builder.emplace(selection, true);
    return selection.workspace().read(sink);
  };
  PassSummary summary = builder ? selection.workspace().logs().read_more(sink) : read_from_start();
  if (selection.revise_threads()) summary = read_from_start();

  const std::optional<std::string> complaint = builder->catch_up(summary);
  Report report = builder->build(summary);
  if (complaint) report.warnings.push_back(*complaint);
  return report;
}

}  // namespace memlog
