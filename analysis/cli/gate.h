// The command line's baseline and budgets.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "cli/options.h"
#include "compare/snapshot.h"
#include "compare/verdict.h"
#include "query/inquiry.h"

namespace memlog::cli {

class Gate {
 public:
  /// Reads the baseline, and gives the query its edition of the tags, so that their rows meet. Throws Error.
  explicit Gate(Options& options);

  [[nodiscard]] std::vector<std::filesystem::path> files_read() const {
    return baseline_ ? baseline_->files : std::vector<std::filesystem::path>{};
  }

  /// Adds what the budgets must know besides the report that is shown.
  void ask(Inquiry& inquiry);

  /// Nothing without a baseline.
  [[nodiscard]] std::optional<Comparison> compare_with_baseline(const Report& report) const;

  /// One for each budget.
  [[nodiscard]] std::vector<Verdict> judge(const OutputJob& job) const;
  /// What the budgets could not see, if the report that is shown doesn't say so.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  const Options& options_;
  std::optional<Snapshot> baseline_;
  // Null if the report that is shown is the one to judge.
  const Report* for_peak_ = nullptr;
  const Report* for_leaks_ = nullptr;
  const Report* for_unreachable_ = nullptr;
};

}  // namespace memlog::cli
