// Every question that the page answers, since a page can't ask any later, and the room that each answer gets.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "output/html/view_writer.h"
#include "output/output.h"

namespace memlog::html {

/// Every view of the whole run.
std::vector<Question> ask_of_run(const Query& query);
/// The same of its largest processes, once the answers have told which those are.
std::vector<Question> ask_of_processes(const OutputJob& job);

/// The whole run or one process, with those of its views that have something to show.
struct Subject {
  struct Shown {
    const Report* report;
    Detail detail;
  };

  std::optional<uint32_t> pid;
  std::vector<Shown> views{};  ///< The heap first.
};

/// The whole run first, and then the processes, largest first.
std::vector<Subject> subjects_of(const OutputJob& job);

/// Of each process: the larger of its heap's peak and its mappings'.
std::map<uint32_t, uint64_t> size_bytes_by_pid(const OutputJob& job);

}  // namespace memlog::html
