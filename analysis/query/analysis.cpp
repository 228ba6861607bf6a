#include "memlog/analysis.h"

#include <optional>

#include "query/inquiry.h"

namespace memlog {

struct Analysis::State {
  explicit State(const std::vector<std::filesystem::path>& paths) : logs(paths) {}

  Symbolizer& symbolizer_for(const Query& query) {
    if (!symbolizer || query.sysroot != sysroot) symbolizer.emplace(logs.catalog(), query.sysroot);
    sysroot = query.sysroot;
    return *symbolizer;
  }

  LogSet logs;
  std::optional<Symbolizer> symbolizer;
  std::filesystem::path sysroot;
};

Analysis::Analysis(const std::vector<std::filesystem::path>& logs) : state_(std::make_unique<State>(logs)) {}

Analysis::~Analysis() = default;

void Analysis::on_progress(std::function<void(double)> callback) {
  state_->logs.on_progress(std::move(callback));
}

Report Analysis::report(const Query& query) {
  return answer(state_->logs, state_->symbolizer_for(query), {.query = query, .wants_findings = true});
}

}  // namespace memlog
