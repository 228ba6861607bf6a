// What every question about one set of logs shares: the reader, the symbols and the progress callback.
#pragma once

#include <filesystem>
#include <functional>
#include <utility>
#include <vector>

#include "read/log_set.h"
#include "symbols/symbolizer.h"

namespace memlog {

class Workspace {
 public:
  /// Each path is a log or a folder of logs. Throws Error.
  explicit Workspace(const std::vector<std::filesystem::path>& paths);

  [[nodiscard]] LogSet& logs() { return logs_; }
  [[nodiscard]] const Catalog& catalog() const { return logs_.catalog(); }
  [[nodiscard]] Symbolizer& symbolizer() { return symbolizer_; }

  void on_progress(std::function<void(double)> callback) { progress_ = std::move(callback); }

  /// LogSet::read, with progress reported.
  PassSummary read(const EventSink& sink);

 private:
  LogSet logs_;
  Symbolizer symbolizer_;
  std::function<void(double)> progress_;
};

}  // namespace memlog
