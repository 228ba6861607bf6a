#include "memlog/analysis.h"

#include <optional>

#include "aggregate/report_builder.h"
#include "aggregate/second_pass.h"
#include "workspace.h"

namespace memlog {

Analysis::Analysis(const std::vector<std::filesystem::path>& logs)
    : workspace_(std::make_unique<Workspace>(logs)) {}

Analysis::~Analysis() = default;

void Analysis::on_progress(std::function<void(double)> callback) {
  workspace_->on_progress(std::move(callback));
}

Report Analysis::report(const Query& query) {
  Selection selection(*workspace_, query);
  std::optional<ReportBuilder> builder;
  const auto read = [&] {
    builder.emplace(selection, false);
    return workspace_->read(
        [&](std::span<const Event> events, double /*fraction_read*/) { builder->feed(events); });
  };
  PassSummary summary = read();
  if (selection.revise_threads()) summary = read();
  if (const std::optional<std::string> complaint = builder->catch_up(summary)) throw Error(*complaint);

  Report report = builder->build(summary);
  const MemoryView::Leftovers leftovers = builder->leftovers();
  // Two tables of live blocks at once would double the memory.
  builder.reset();
  complete_rows(selection, leftovers, report);
  return report;
}

}  // namespace memlog
