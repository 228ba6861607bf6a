// Gathers what the logs' readers found amiss, and words it so that 10,000 processes still fit a screen.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "read/log_set.h"

namespace memlog {

class Findings {
 public:
  /// In ascending order; each implies those before it.
  enum class Severity : uint8_t { note, incomplete, lost_events };

  void raise(Severity severity);
  void warn(Severity severity, std::string text);
  /// A warning that a packed log brings from the logs that it was made of.
  void repeat(std::string text) { repeated_.push_back(std::move(text)); }
  /// A sentence about one process, which is said once however many processes it applies to.
  void warn_of_process(Severity severity, const std::string& text, const ProcessInfo& process);
  void add_unknown_end(const ProcessInfo& process);
  void add_killed(const ProcessInfo& process);
  /// One of unknown end may have been over long before its memory stops counting, while others went on.
  void set_late_end() { has_late_end_ = true; }
  void set_still_running() { summary_.still_running = true; }
  void set_heap_untraced() { summary_.heap_untraced = true; }

  // A child may be in another file of its run, so these are matched only once all files have been read.
  // A namespace of 0 matches any.
  void add_traced(uint64_t run_id, uint32_t pid, uint32_t pid_namespace) {
    traced_.emplace(run_id, pid, pid_namespace);
  }
  void add_started(uint64_t run_id, uint32_t pid, uint32_t pid_namespace, std::string path);
  /// A process began by an exec.
  void add_program(uint64_t run_id, uint32_t pid) { ++program_counts_[{run_id, pid}]; }
  /// The launcher saw a program that is untraced, unless that pid has more programs in the logs by now.
  struct Sighted {
    uint64_t run_id;
    uint32_t pid;
    uint64_t traced_count;
    std::string name;
  };
  void add_sighted(const Sighted& program) { sighted_.push_back(program); }
  void add_untraced(uint32_t pid, const std::string& path);
  /// Those that a folded past has only counted.
  void add_untraced_count(uint64_t count) { untraced_.count += count; }

  /// All but the duration.
  PassSummary summary() &&;

 private:
  /// How many there are of something, and the names of the first few.
  struct Examples {
    size_t count = 0;
    std::string first;
    void add(const std::string& name, uint32_t pid);
    [[nodiscard]] std::string text() const;
  };
  struct Started {
    uint64_t run_id;
    uint32_t pid;
    uint32_t pid_namespace;
    std::string path;
  };

  [[nodiscard]] bool was_traced(const Started& child) const;
  void warn_of_ends();

  PassSummary summary_;
  std::map<std::string, Examples> process_warnings_;
  Examples unknown_ends_;
  std::map<int, Examples> killed_;  ///< By signal.
  bool has_late_end_ = false;
  Examples untraced_;
  std::set<std::tuple<uint64_t, uint32_t, uint32_t>> traced_;
  std::vector<Started> started_;
  std::map<std::pair<uint64_t, uint32_t>, uint64_t> program_counts_;  ///< By run and pid.
  std::vector<Sighted> sighted_;
  std::set<uint32_t> untraced_pids_;
  std::vector<std::string> repeated_;
};

}  // namespace memlog
