// Tracing a command and reading its report, as a user would.
//
//   const Scratch scratch;
//   run_ok(traced(scratch, {compile("counted/deep_recursion.c")}));
//   EXPECT_EQ(summarize(scratch, {"--by", "size"}).row("7777").allocations, 1000);
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "support/command.h"

namespace memlog::test {

/// The command, in the scratch folder and under the tracer. Its log is memory.log there unless `settings`
/// say otherwise. They may also replace LD_PRELOAD.
Command traced(const Scratch& scratch, const Arguments& arguments, const Environment& settings = {});

/// The build's memlog-report, unless REPORT_UNDER_TEST names another, such as one with a sanitizer.
Path report_program();

/// memlog-report with these arguments, in the scratch folder.
Command report_command(const Scratch& scratch, const Arguments& arguments = {});

/// The JSON report, with all rows unless `arguments` has --top. Throws unless memlog-report exits with 0.
/// Callers include <nlohmann/json.hpp>, which is slow to compile; summarize() spares them that.
nlohmann::json report_json(const Scratch& scratch, const Arguments& arguments = {});

/// Throws, listing the rows that there are, if the report has no such row.
nlohmann::json row_named(const nlohmann::json& report, const std::string& name);

/// A row or the total of a JSON report. Fields that it lacks are 0.
struct Figures {
  std::string name;
  int64_t allocations = 0;
  int64_t frees = 0;
  int64_t allocated_bytes = 0;
  int64_t freed_bytes = 0;
  int64_t peak_bytes = 0;
  int64_t bytes_at_peak = 0;
  int64_t live_bytes = 0;
  int64_t live_blocks = 0;
  int64_t growth_bytes = 0;
  int64_t temporary = 0;
  int64_t unmatched_frees = 0;
  int64_t inherited_frees = 0;
  std::vector<int64_t> timeline;
};

struct ProcessSummary {
  pid_t pid = 0;
  pid_t parent = 0;
  Arguments command;
  std::string allocator;
  std::string ended;
};

/// The JSON report of a memory view.
struct Summary {
  bool complete = false;
  std::vector<std::string> warnings;
  double duration_ms = 0;
  double interval_ms = 0;
  int64_t peak_mapped_bytes = 0;
  int64_t peak_rss_bytes = 0;
  std::vector<ProcessSummary> processes;
  Figures total;
  std::vector<Figures> rows;

  /// Throws, listing the rows that there are, if there is no such row.
  [[nodiscard]] Figures row(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> row_names() const;
};

/// report_json(), as plain structures.
Summary summarize(const Scratch& scratch, const Arguments& arguments = {});

}  // namespace memlog::test
