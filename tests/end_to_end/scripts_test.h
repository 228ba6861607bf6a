// Reads the stacks of traced scripts, and sets them against what Python itself says.
#pragma once

#include <map>
#include <sstream>

#include "end_to_end/tracer/tracer_test.h"
#include "memlog/analysis.h"

namespace memlog::test {

class ScriptsTest : public TracerTest {
 protected:
  static std::string script(const std::string& name) { return source_path("tests/programs/scripts") / name; }

  /// With every row and stack.
  [[nodiscard]] Report report_by(GroupBy by, const std::string& log = "memory.log") const {
    Query query;
    query.by = by;
    query.top = 0;
    query.stacks_per_row = Query::all_stacks;
    return Analysis({scratch / log}).report(query);
  }

  /// The functions of a stack, innermost first and parted by `<`.
  static std::string functions_of(const Report& report, const StackUsage& stack) {
    std::string functions;
    for (const uint32_t frame : stack.frames)
      functions += (functions.empty() ? "" : "<") + report.frames[frame].function;
    return functions;
  }

  static const Row& row_of(const Report& report, const std::string& name) {
    const auto row = std::ranges::find(report.rows, name, &Row::name);
    if (row == report.rows.end()) throw std::runtime_error("no row is named " + name);
    return *row;
  }

  /// `output` is that of programs/scripts/stacks.py.
  void expect_pythons_own_stacks(const std::string& output, const std::string& log = "memory.log") const {
    const Report report = report_by(GroupBy::size, log);
    std::istringstream lines(output);
    size_t count = 0;
    for (std::string size, expected; std::getline(lines, size, '\t') && std::getline(lines, expected);
         ++count) {
      std::string found;
      size_t frames = 0;
      for (const uint32_t index : row_of(report, size).stacks.at(0).frames) {
        const Frame& frame = report.frames[index];
        if (frame.language != "python" || ++frames > 20) continue;
        found +=
            (frames > 1 ? "\t" : "") + frame.function + " " + frame.file + ":" + std::to_string(frame.line);
      }
      // A stack of the full depth may have lost its outer frames.
      if (row_of(report, size).stacks[0].frames.size() >= 128 && frames >= 4) expected.resize(found.size());
      EXPECT_EQ(found, expected);
    }
    EXPECT_GT(count, 150U);
  }

  void expect_tracemallocs_lines(const std::string& python) {
    const Environment settings{{"PYTHONMALLOC", "malloc"}};
    std::istringstream lines(
        run_ok({.arguments = {python, script("lines.py"), "print"}, .environment = settings}).out);
    trace({python, script("lines.py")}, settings);
    const Report report = report_by(GroupBy::tag);
    std::map<std::string, double> live_bytes;
    for (const Row& row : report.rows) {
      for (const StackUsage& stack : row.stacks) {
        const auto frame = std::ranges::find_if(
            stack.frames, [&](uint32_t at) { return !report.frames[at].language.empty(); });
        if (frame == stack.frames.end()) continue;
        const Frame& innermost = report.frames[*frame];
        live_bytes[innermost.module + ":" + std::to_string(innermost.line)] +=
            static_cast<double>(stack.usage.live_bytes);
      }
    }
    size_t count = 0;
    std::string line;
    // Objects that come from Python's free lists were allocated by whichever line first needed them.
    for (double bytes = 0; lines >> line >> bytes; ++count)
      EXPECT_NEAR(live_bytes[line], bytes, bytes / 200) << line;
    EXPECT_GE(count, 6U);
  }
};

}  // namespace memlog::test
