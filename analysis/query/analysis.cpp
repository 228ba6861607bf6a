#include "memlog/analysis.h"

#include "query/inquiry.h"

namespace memlog {

struct Analysis::State {
  explicit State(const std::vector<std::filesystem::path>& paths) : logs(paths), symbolizer(logs.catalog()) {}

  LogSet logs;
  Symbolizer symbolizer;
};

Analysis::Analysis(const std::vector<std::filesystem::path>& logs) : state_(std::make_unique<State>(logs)) {}

Analysis::~Analysis() = default;

void Analysis::on_progress(std::function<void(double)> callback) {
  state_->logs.on_progress(std::move(callback));
}

Report Analysis::report(const Query& query) { return answer(state_->logs, state_->symbolizer, {query}); }

}  // namespace memlog
