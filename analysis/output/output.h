// What a format's writer is given: the answers to its questions, and nothing that could ask another.
#pragma once

#include <cstdint>
#include <ostream>
#include <vector>

#include <filesystem>
#include <string>
#include "compare/verdict.h"
#include "memlog/analysis/error.h"
#include "views/question.h"

namespace memlog {

struct Comparison;

struct Terminal {
  int columns = 100;
  bool colour = false;
  bool unicode = true;
  int lines = 0;  ///< 0 if unknown.
};

/// What `descriptor` can show, by its size and by COLUMNS, NO_COLOR, TERM and the locale's variables.
Terminal detect_terminal(int descriptor);

struct OutputJob {
  const Query& query;
  const Report& report;                    ///< The first answer: that to `query`.
  const Comparison* comparison = nullptr;  ///< With --baseline.
  Terminal terminal{};
  std::vector<const Answer*> answers{};  ///< To all the format's questions, in order.
  uint64_t log_bytes = 0;
  uint64_t start_realtime_ns = 0;             ///< 0 if the logs don't say.
  std::vector<Verdict> verdicts{};            ///< One for each budget.
  std::vector<std::filesystem::path> logs{};  ///< As the user named them.
};

void write_text(const OutputJob& job, std::ostream& out);
void write_json(const OutputJob& job, std::ostream& out);
void write_csv(const OutputJob& job, std::ostream& out);
void write_html(const OutputJob& job, std::ostream& out);
void write_svg(const OutputJob& job, std::ostream& out);
void write_pprof(const OutputJob& job, std::ostream& out);
void write_folded(const OutputJob& job, std::ostream& out);
void write_massif(const OutputJob& job, std::ostream& out);
void write_markdown(const OutputJob& job, std::ostream& out);
void write_junit(const OutputJob& job, std::ostream& out);

/// The text report without colour, for a format that quotes it.
std::vector<std::string> plain_text_lines(const OutputJob& job);

}  // namespace memlog
