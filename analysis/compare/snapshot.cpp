#include "compare/snapshot.h"

#include <fmt/format.h>

#include <cmath>

#include "base/escape.h"
#include "base/units.h"

namespace memlog {
namespace {

Figures figures_of(const Usage& usage) {
  return {usage.peak_bytes, usage.allocated_bytes, usage.allocations, usage.live_bytes};
}

Snapshot::Entry entry_of(const Row& row) {
  const SamplingError error = row.error.value_or(SamplingError{});
  const auto whole = [](double value) { return static_cast<uint64_t>(std::llround(value)); };
  // Names are spelled as JSON spells them, so that a row meets itself in either kind of baseline.
  return {valid_utf8(row.name),
          figures_of(row.usage),
          {whole(error.peak_bytes), whole(error.allocated_bytes), whole(error.allocations),
           whole(error.live_bytes)},
          row.shown_name};
}

std::string text_of(const Moment& moment) {
  const auto* time = std::get_if<Duration>(&moment);
  return time != nullptr ? fmt::format("{}ms", to_milliseconds(*time)) : std::get<std::string>(moment);
}

}  // namespace

Snapshot snapshot_of(const Report& report, const Query& query, bool with_stacks) {
  Snapshot snapshot;
  snapshot.view = report.view;
  snapshot.by = report.by;
  snapshot.tag_edition = query.tag_edition;
  snapshot.selection = selection_of(query);
  snapshot.complete = report.complete;
  snapshot.lost_events = report.lost_events;
  snapshot.heap_untraced = report.heap_untraced;
  snapshot.certainty = certainty_of(report);
  snapshot.sample_bytes = snapshot.certainty.is_estimate ? report.sample_bytes : 0;
  snapshot.live_label = live_label(report);
  snapshot.modules = report.modules;
  snapshot.has_reachability = report.reachability.has_value();
  snapshot.unreachable_bytes = report.total.usage.unreachable.bytes;
  snapshot.total = entry_of(report.total);
  snapshot.has_stacks = with_stacks;
  const auto frames = with_stacks ? std::make_shared<const std::vector<Frame>>(report.frames) : nullptr;
  for (const Row& row : report.rows) {
    if (row.is_other) continue;
    Snapshot::Entry& entry = snapshot.rows.emplace_back(entry_of(row));
    for (size_t i = 0; with_stacks && i < row.stacks.size(); ++i)
      entry.stacks.push_back({figures_of(row.stacks[i].usage), row.stacks[i].frames, frames});
  }
  for (const Row& row : report.other_rows) snapshot.rows.push_back(entry_of(row));
  return snapshot;
}

std::vector<std::string> selection_of(const Query& query) {
  std::vector<std::string> flags;
  const auto add = [&](const char* flag, const std::string& value) {
    flags.push_back(fmt::format("--{}={}", flag, valid_utf8(value)));
  };
  if (query.from) add("from", text_of(*query.from));
  if (query.to) add("to", text_of(*query.to));
  if (query.since) add("since", text_of(*query.since));
  if (query.at) add("at", text_of(*query.at));
  for (const std::string& tag : query.tags) add("tag", tag);
  for (const std::string& process : query.processes) add("process", process);
  for (const std::string& thread : query.threads) add("thread", thread);
  // Without their folders, which differ between checkouts.
  for (const auto& file : query.rule_files) add("rules", file.filename());
  for (const std::string& line : query.rule_lines) add("rule", line);
  for (const auto& file : query.suppression_files) add("suppressions", file.filename());
  return flags;
}

}  // namespace memlog
