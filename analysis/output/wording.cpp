#include "output/wording.h"

#include <algorithm>
#include <cstring>

#include <fmt/format.h>
#include <cmath>
#include <set>
#include "base/certainty.h"
#include "base/names.h"
#include "base/units.h"
#include "views/table.h"

namespace memlog {
namespace {

std::string shell_word(const std::string& word) {
  if (!word.empty() && word.find_first_of(" \t\n'\"\\$`&|;<>()*?[]{}#") == std::string::npos) return word;
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + '\'';
}

}  // namespace

std::string command_line_of(const Process& process) {
  std::string line;
  for (const std::string& word : process.command) line += (line.empty() ? "" : " ") + shell_word(word);
  return line;
}

std::string title_of(const Report& report) {
  const std::string line = report.processes.empty() ? "" : command_line_of(report.processes.front());
  return line.empty() ? "Memory log" : line;
}

std::string memory_name(View view) { return std::string(kind_of(view).memory_name); }

bool is_from_nit(const Report& report) {
  return std::ranges::find(report.processes, "nit", &Process::allocator) != report.processes.end();
}

std::string ending_of(const Process& process, const Report& report) {
  if (process.signal) {
    const char* name = sigabbrev_np(*process.signal);
    return "killed by " +
           (name != nullptr ? std::string("SIG") + name : "signal " + std::to_string(*process.signal));
  }
  if (process.exit_status.value_or(0) != 0) return "exit " + std::to_string(*process.exit_status);
  if (process.ended == Ending::detached) return "detached";
  if (end_is_known(process)) return "";
  return report.still_running ? "running" : "end unknown";
}

std::string ending_of(const Report& report) {
  const auto last_program = std::ranges::find_if(report.processes, [&](const Process& process) {
    const Process& first = report.processes.front();
    return process.pid == first.pid && process.pid_namespace == first.pid_namespace &&
           process.ended != Ending::exec;
  });
  return report.still_running || last_program == report.processes.end() ? ""
                                                                        : ending_of(*last_program, report);
}

bool is_mostly_mapped(const Report& report) {
  // Runtimes and loaders map a little in every program.
  constexpr uint64_t notable_bytes = uint64_t{1} << 20;
  const uint64_t mapped_bytes = report.peak_mapped_bytes;
  // Pages that were never touched are not resident, and a runtime may map many times what it uses. Then
  // nothing says whether what is resident lies in its mappings.
  const bool is_borne_out =
      mapped_bytes > report.peak_rss_bytes / 2 && mapped_bytes / 4 * 3 <= report.peak_rss_bytes;
  return is_borne_out && mapped_bytes > std::max(report.peak_heap_bytes, notable_bytes);
}

std::string why_no_spans(const Report& report) {
  if (report.has_spans) return "None of the log's spans is in this part of the run.";
  return "The log has no spans. Run with MEMLOG_SPANS='*' to time the program's scopes.";
}

std::string why_no_samples(const Report& report) {
  if (report.cpu.requested_hz != 0 || report.has_cpu_samples)
    return "There are no CPU samples in this part of the run.";
  return "The log has no CPU samples. Run with MEMLOG_CPU_HZ=250 to take them.";
}

std::vector<std::string> warnings_and_notes(const Report& report) {
  std::vector<std::string> warnings = report.warnings;
  if (shows_snapshot(report.view) || !report.snapshots.empty())
    warnings.insert(warnings.end(), report.snapshot_notes.begin(), report.snapshot_notes.end());
  return warnings;
}

uint64_t count_pids(std::span<const Process> processes) {
  std::set<std::pair<uint32_t, uint32_t>> pids;
  uint64_t merged_count = 0;
  for (const Process& process : processes) {
    if (process.merged_count == 0) pids.emplace(process.pid_namespace, process.pid);
    if (process.ended != Ending::exec) merged_count += process.merged_count;
  }
  return pids.size() + merged_count;
}

std::string command_for(const Finding& finding, const OutputJob& job) {
  const std::string view = fmt::format(" --view {}", name_of(finding.view));
  if (finding.needs_snapshot) return fmt::format("memlog{} COMMAND", view);
  std::string line = "memlog-report";
  const auto add = [&](const char* flag, const std::string& value) {
    line += fmt::format(" {} {}", flag, shell_word(value));
  };
  const auto moment = [](Duration time) { return fmt::format("{:.10g}ms", to_milliseconds(time)); };
  for (const std::filesystem::path& log : job.logs) {
    // The launcher names a log by its descriptor.
    std::error_code error;
    const std::filesystem::path name =
        log.native().starts_with("/proc/self/fd/") ? proximate(log, error) : log;
    if (job.logs.size() > 1 || name != "memory.log") line += ' ' + shell_word(name);
  }
  if (finding.view != View::heap) line += view;
  const Query& query = job.query;
  if (job.report.by != GroupBy::tag) add("--by", std::string(name_of(job.report.by)));
  if (finding.stretch) {
    // No window starts or ends in a folded past.
    const auto [from, to] = *finding.stretch;
    if (from >= job.report.detail_from) add("--from", moment(from));
    if (to >= job.report.detail_from && to < job.report.duration) add("--to", moment(to));
    line += " --sort growth --stacks";
  }
  for (const auto& [flag, values] :
       {std::pair("--tag", &query.tags), std::pair("--process", &query.processes),
        std::pair("--thread", &query.threads), std::pair("--rule", &query.rule_lines)}) {
    for (const std::string& value : *values) add(flag, value);
  }
  for (const std::filesystem::path& file : query.rule_files) add("--rules", file);
  for (const std::filesystem::path& file : query.suppression_files) add("--suppressions", file);
  if (!query.sysroot.empty()) add("--sysroot", query.sysroot);
  return line;
}

/// Each run of steps starts from one block that replaced none.
std::string regrowth_text(const Usage& usage) {
  const ChurnUsage& churn = usage.churn;
  const uint64_t runs = usage.allocations - std::min(usage.allocations, churn.growth_steps);
  if (runs == 0 || churn.growth_steps < 2 * runs) return "";
  const double steps = std::round(static_cast<double>(churn.growth_steps) / static_cast<double>(runs));
  std::string size = format_bytes(churn.grown_bytes);
  if (const size_t zeros = size.find(".00 "); zeros != std::string::npos) size.erase(zeros, 3);
  return fmt::format("{} steps to {}{}", format_count(static_cast<uint64_t>(steps)), size,
                     runs > 1 ? " a call" : "");
}

bool has_folded_stacks(const Report& report) {
  const auto has_one = [](const auto& row) { return std::ranges::any_of(row.stacks, &StackUsage::folded); };
  return std::ranges::any_of(report.rows, has_one) || std::ranges::any_of(report.cpu.rows, has_one);
}

}  // namespace memlog
