// memlog's analyzer as a library: open logs, ask a Query, get a Report.
#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include "memlog/analysis/error.h"
#include "memlog/analysis/query.h"
#include "memlog/analysis/report.h"

namespace memlog {

/// The logs of one report. It keeps their symbols, so later questions cost less than the first.
class Analysis {
 public:
  /// Each path is a log or a folder of logs. Throws Error.
  explicit Analysis(const std::vector<std::filesystem::path>& logs);
  ~Analysis();

  /// Streams through the logs. Throws Error.
  [[nodiscard]] Report report(const Query& query = {});

  /// `callback` hears what fraction of the logs a pass has read.
  void on_progress(std::function<void(double)> callback);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog
