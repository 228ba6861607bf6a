#include "support/tracing.h"

#include <algorithm>
#include <cstdlib>
#include <nlohmann/json.hpp>
#include <stdexcept>

namespace memlog::test {
namespace {

using nlohmann::json;

size_t index_of_row(const std::vector<std::string>& names, const std::string& wanted) {
  const auto found = std::ranges::find(names, wanted);
  if (found != names.end()) return found - names.begin();
  throw std::runtime_error("no row is named " + wanted + " among " + json(names).dump().substr(0, 2000));
}

Figures figures_of(const json& object) {
  const auto number = [&](const char* key) { return object.value(key, int64_t{0}); };
  return {.name = object.value("name", ""),
          .allocations = number("allocations"),
          .frees = number("frees"),
          .allocated_bytes = number("allocated_bytes"),
          .freed_bytes = number("freed_bytes"),
          .peak_bytes = number("peak_bytes"),
          .bytes_at_peak = number("bytes_at_peak"),
          .live_bytes = number("live_bytes"),
          .live_blocks = number("live_blocks"),
          .growth_bytes = number("growth_bytes"),
          .temporary = number("temporary"),
          .unmatched_frees = number("unmatched_frees"),
          .inherited_frees = number("inherited_frees"),
          .timeline = object.value("timeline", std::vector<int64_t>{})};
}

}  // namespace

Command traced(const Scratch& scratch, const Arguments& arguments, const Environment& settings) {
  Command command{.arguments = arguments, .folder = scratch.path(), .environment = settings};
  command.environment.try_emplace("LD_PRELOAD", build_path("libmemlog.so"));
  return command;
}

Path report_program() {
  const char* other = std::getenv("REPORT_UNDER_TEST");
  return other != nullptr ? other : build_path("memlog-report");
}

Command report_command(const Scratch& scratch, const Arguments& arguments) {
  Command command{.arguments = arguments, .folder = scratch.path()};
  command.arguments.insert(command.arguments.begin(), report_program());
  return command;
}

json report_json(const Scratch& scratch, const Arguments& arguments) {
  Arguments all{"--format", "json"};
  if (std::ranges::find(arguments, "--top") == arguments.end()) all.insert(all.end(), {"--top", "0"});
  all.insert(all.end(), arguments.begin(), arguments.end());
  return json::parse(run_ok(report_command(scratch, all)).out);
}

json row_named(const json& report, const std::string& name) {
  std::vector<std::string> names;
  for (const json& row : report.at("rows")) names.push_back(row.at("name"));
  return report.at("rows").at(index_of_row(names, name));
}

Figures Summary::row(const std::string& name) const { return rows[index_of_row(row_names(), name)]; }

std::vector<std::string> Summary::row_names() const {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const Figures& row : rows) names.push_back(row.name);
  return names;
}

Summary summarize(const Scratch& scratch, const Arguments& arguments) {
  const json report = report_json(scratch, arguments);
  Summary summary{.complete = report.at("complete"),
                  .warnings = report.at("warnings"),
                  .duration_ms = report.at("duration_ms"),
                  .interval_ms = report.at("interval_ms"),
                  .peak_mapped_bytes = report.at("peak_mapped_bytes"),
                  .peak_rss_bytes = report.at("peak_rss_bytes"),
                  .processes = {},
                  .total = figures_of(report.at("total")),
                  .rows = {}};
  for (const json& process : report.at("processes")) {
    summary.processes.push_back({.pid = process.at("pid"),
                                 .parent = process.at("parent"),
                                 .command = process.at("command"),
                                 .allocator = process.at("allocator"),
                                 .ended = process.at("ended")});
  }
  for (const json& row : report.at("rows")) summary.rows.push_back(figures_of(row));
  return summary;
}

}  // namespace memlog::test
