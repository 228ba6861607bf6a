// What every output format is given. To add a format, write its function and add a row to formats.cpp.
#pragma once

#include <ostream>

#include "memlog/analysis.h"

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
  Analysis& analysis;  ///< For formats that ask further questions or stream the events.
  const Query& query;
  const Report& report;                    ///< The answer to `query`.
  const Comparison* comparison = nullptr;  ///< With --baseline.
  Terminal terminal{};
  const Report* pools = nullptr;  ///< The pools view of `query`, from a caller that already has it.
};

void write_text(const OutputJob& job, std::ostream& out);
void write_json(const OutputJob& job, std::ostream& out);
void write_csv(const OutputJob& job, std::ostream& out);
void write_html(const OutputJob& job, std::ostream& out);
void write_svg(const OutputJob& job, std::ostream& out);
void write_chrome(const OutputJob& job, std::ostream& out);
void write_pprof(const OutputJob& job, std::ostream& out);
void write_folded(const OutputJob& job, std::ostream& out);
void write_massif(const OutputJob& job, std::ostream& out);
void write_nit(const OutputJob& job, std::ostream& out);
void write_memplot(const OutputJob& job, std::ostream& out);
void write_packed(const OutputJob& job, std::ostream& out);

}  // namespace memlog
