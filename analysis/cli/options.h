// memlog-report's command line.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "compare/comparison.h"
#include "memlog/analysis/query.h"
#include "output/formats.h"

namespace memlog::cli {

struct Options {
  std::vector<std::filesystem::path> logs;
  Query query;
  const Format* format = nullptr;
  std::optional<std::filesystem::path> output;  ///< Unset for stdout.
  std::optional<bool> colour;
  bool follow = false;

  std::optional<std::filesystem::path> baseline;
  std::optional<double> max_growth_percent;
  std::optional<uint64_t> max_peak_bytes;
  std::optional<uint64_t> max_leaked_bytes;
  std::optional<uint64_t> max_unreachable_bytes;
  NoiseFloor noise;
  bool strict = false;

  /// What --help or --version prints, in place of a report.
  std::string answer;

  [[nodiscard]] bool has_budget() const {
    return max_growth_percent || max_peak_bytes || max_leaked_bytes || max_unreachable_bytes;
  }
  /// Every file that the command line names for reading.
  [[nodiscard]] std::vector<std::filesystem::path> inputs() const;
  [[nodiscard]] Terminal terminal_for(int descriptor) const;
};

/// Throws Error for wrong usage.
Options parse_options(int argc, const char* const* argv);

}  // namespace memlog::cli
