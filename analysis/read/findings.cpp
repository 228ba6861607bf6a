#include "read/findings.h"

#include <fmt/format.h>

#include <cstring>

namespace memlog {
namespace {

constexpr size_t examples_named = 3;
constexpr size_t most_warnings = 20;

std::string name_of(const ProcessInfo& process) {
  return process.command.empty() ? "a process" : process.command.front();
}

}  // namespace

void Findings::Examples::add(const std::string& name, uint32_t pid) {
  if (++count > examples_named) return;
  first += (count > 1 ? ", " : "") + name;
  if (pid != 0) first += fmt::format(" (pid {})", pid);
}

std::string Findings::Examples::text() const {
  return count > examples_named ? fmt::format("{} and {} more", first, count - examples_named) : first;
}

void Findings::raise(Severity severity) {
  if (severity >= Severity::incomplete) summary_.complete = false;
  if (severity >= Severity::lost_events) summary_.lost_events = true;
}

void Findings::warn(Severity severity, std::string text) {
  raise(severity);
  summary_.warnings.push_back(std::move(text));
}

void Findings::warn_of_process(Severity severity, const std::string& text, const ProcessInfo& process) {
  raise(severity);
  process_warnings_[text].add(name_of(process), process.pid);
}

void Findings::add_unknown_end(const ProcessInfo& process) {
  unknown_ends_.add(name_of(process), process.pid);
}

void Findings::add_killed(const ProcessInfo& process) {
  killed_[process.signal].add(name_of(process), process.pid);
}

void Findings::add_started(uint64_t run_id, uint32_t pid, uint32_t pid_namespace, std::string path) {
  started_.push_back({run_id, pid, pid_namespace, std::move(path)});
}

bool Findings::was_traced(const Started& child) const {
  const auto first = traced_.lower_bound({child.run_id, child.pid, 0});
  if (first == traced_.upper_bound({child.run_id, child.pid, UINT32_MAX})) return false;
  return child.pid_namespace == 0 || std::get<2>(*first) == 0 ||
         traced_.contains({child.run_id, child.pid, child.pid_namespace});
}

void Findings::warn_of_ends() {
  for (const auto& [signal, processes] : killed_) {
    const char* name = sigabbrev_np(signal);
    warn(Severity::incomplete,
         fmt::format("{} {} killed or crashed: {}", processes.text(), processes.count > 1 ? "were" : "was",
                     name != nullptr ? fmt::format("SIG{}", name) : fmt::format("signal {}", signal)));
  }
  if (unknown_ends_.count == 0) return;
  const bool are_several = unknown_ends_.count > 1;
  std::string text = fmt::format(
      "the log shows no end of {}: {}{} killed or crashed, or left by a raw system call, as Go programs do",
      unknown_ends_.text(), summary_.lost_events ? "the end is among the lost events, or " : "",
      are_several ? "they were" : "it was");
  if (has_late_end_)
    text += fmt::format(". {} memory may count for too long, so the peak may be too high",
                        are_several ? "Their" : "Its");
  warn(Severity::incomplete, std::move(text));
}

void Findings::add_untraced(uint32_t pid, const std::string& path) {
  untraced_pids_.insert(pid);
  untraced_.add(path.empty() ? "a program" : path, pid);
}

PassSummary Findings::summary() && {
  std::vector<std::string>& warnings = summary_.warnings;
  for (const auto& [text, processes] : process_warnings_) warnings.push_back(processes.text() + ": " + text);
  if (warnings.size() > most_warnings) {
    const size_t left_out = warnings.size() - most_warnings + 1;
    warnings.resize(most_warnings - 1);
    warnings.push_back(fmt::format("{} more warnings about the logs are not shown", left_out));
  }
  warnings.insert(warnings.end(), repeated_.begin(), repeated_.end());

  if (summary_.still_running) {
    warn(Severity::incomplete, "the program is still running: this report covers what it has logged so far");
    return std::move(summary_);
  }
  warn_of_ends();
  for (const Started& child : started_) {
    if (!was_traced(child)) add_untraced(child.pid, child.path);
  }
  for (const Sighted& program : sighted_) {
    if (program_counts_[{program.run_id, program.pid}] <= program.traced_count &&
        !untraced_pids_.contains(program.pid))
      add_untraced(program.pid, program.name);
  }
  // Once events are lost, a missing program is no sign that it couldn't be traced.
  if (untraced_.count > 0 && !summary_.lost_events) {
    warn(
        Severity::incomplete,
        fmt::format("{} ran untraced or logged to another file. A program can't be traced if it is static or "
                    "setuid, or if LD_PRELOAD was removed from its environment",
                    untraced_.text()));
  }
  return std::move(summary_);
}

}  // namespace memlog
