// A format's output, made as memlog-report makes it.
#pragma once

#include <filesystem>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "output/production.h"

namespace memlog::test {

inline std::string formatted(std::string_view format, LogSet& logs, const Query& query = {},
                             const Terminal& terminal = {}) {
  Production production(format_named(format), query, logs);
  OutputJob job = production.answer();
  job.terminal = terminal;
  std::ostringstream out;
  production.write(job, out);
  return out.str();
}

inline std::string formatted(std::string_view format, const std::filesystem::path& log,
                             const Query& query = {}, const Terminal& terminal = {}) {
  LogSet logs({log});
  return formatted(format, logs, query, terminal);
}

}  // namespace memlog::test
