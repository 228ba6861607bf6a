// What the tracer's end-to-end tests share.
#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;

/// The size of the blocks that tests count, as in programs/marker.h.
inline constexpr int64_t marker_bytes = 7777;
inline constexpr int64_t kibibyte = 1024;
inline constexpr int64_t mebibyte = 1024 * kibibyte;

/// The command that takes these steps. programs/tracer/steps.c lists them.
inline Arguments steps(const Arguments& steps) { return Arguments{compile("tracer/steps.c")} + steps; }

/// A value of LD_PRELOAD that puts `library` behind the tracer.
inline std::string tracer_then(const std::string& library) {
  return build_path("libmemlog.so").string() + " " + library;
}

/// The marker blocks' row of a report by size.
inline Figures markers_in(const Summary& by_size) {
  const auto row = std::ranges::find(by_size.rows, std::to_string(marker_bytes), &Figures::name);
  return row == by_size.rows.end() ? Figures{} : *row;
}

/// Whether the process at some point ran a program whose path ends with `name`.
inline bool runs(const ProcessSummary& process, const std::string& name) {
  return !process.command.empty() && process.command.front().ends_with(name);
}

inline int64_t count_runs(const Summary& summary, const std::string& name) {
  return std::ranges::count_if(summary.processes, [&](const auto& process) { return runs(process, name); });
}

inline void expect_one_line(const std::string& text) {
  EXPECT_TRUE(text.starts_with("memlog: ") && text.find('\n') == text.size() - 1) << "stderr: " << text;
}

inline void expect_whole(const Summary& summary) {
  EXPECT_TRUE(summary.complete) << ::testing::PrintToString(summary.warnings);
  EXPECT_EQ(summary.total.unmatched_frees, 0);
}

class TracerTest : public ::testing::Test {
 protected:
  /// Traces a command that must succeed, with nothing said on stderr.
  Outcome trace(const Arguments& arguments, const Environment& settings = {}) {
    Outcome outcome = run_ok(traced(scratch, arguments, settings));
    EXPECT_EQ(outcome.err, "");
    return outcome;
  }

  [[nodiscard]] Summary by_size(const Arguments& arguments = {}) const {
    return summarize(scratch, Arguments{"--by", "size"} + arguments);
  }

  /// Expects a complete log in which `count` marker blocks were allocated and freed.
  Summary expect_markers(int64_t count, const Arguments& arguments = {}) {
    Summary summary = by_size(arguments);
    expect_whole(summary);
    EXPECT_EQ(markers_in(summary).allocations, count);
    EXPECT_EQ(markers_in(summary).frees, count);
    return summary;
  }

  /// The names in a folder of the scratch folder, sorted.
  [[nodiscard]] Arguments files_in(const Path& folder = ".") const {
    Arguments names;
    for (const auto& entry : std::filesystem::directory_iterator(scratch / folder)) {
      names.push_back(entry.path().filename());
    }
    std::ranges::sort(names);
    return names;
  }

  [[nodiscard]] int64_t log_bytes() const { return static_cast<int64_t>(file_size(scratch / "memory.log")); }

  /// Lets another user reach the scratch folder, and returns a copy of `file` that they can run.
  std::string share(const Path& file) {
    using std::filesystem::perms;
    permissions(scratch.path(), perms::all);
    const Path copy = scratch / file.filename();
    copy_file(file, copy);
    permissions(copy, perms::all & ~(perms::group_write | perms::others_write));
    return copy;
  }

  const Scratch scratch;
};

inline bool can_unshare() {
  static const bool allowed = run({.arguments = {"unshare", "-Urmpf", "true"}}).status == 0;
  return allowed;
}

#define SKIP_UNLESS_ROOT() \
  if (geteuid() != 0) GTEST_SKIP() << "needs root"

#define SKIP_WITHOUT_NAMESPACES() \
  if (!can_unshare()) GTEST_SKIP() << "needs user namespaces"

}  // namespace memlog::test
