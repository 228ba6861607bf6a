// Plans the passes over a set of logs: all the questions that are open share the next one.
#pragma once

#include <functional>
#include <memory>

#include "read/log_set.h"
#include "views/view.h"

namespace memlog {

/// Members throw Error.
class Inquiry {
 public:
  enum class Use : uint8_t {
    answers,
    replay,  ///< Every event of the window will be wanted.
    follow,  ///< By `refresh`. The run has no end yet, so the only moments with names are marks.
  };

  /// Every question must have the moments, the interval, the rules and the suppressions of `query`.
  Inquiry(LogSet& logs, Symbolizer& symbolizer, const Query& query, Use use = Use::answers);
  ~Inquiry();

  /// The answer stays where it is, and a later pass fills in its report.
  Answer& ask(Question question);

  /// Reads the logs once. That answers the open questions, and completes the answers of the pass before.
  /// It reads them again if a thread or process was renamed into or out of a filter.
  void run_pass();
  /// Runs passes until every answer is complete.
  void finish();

  /// In place of passes, for logs that are still being written, which nothing else may read meanwhile: reads
  /// what is new, and answers every question afresh. A window that the run has not reached is a warning, and
  /// the peak of `other` is the least that it can be.
  void refresh();

  using MakeSequel = std::function<std::unique_ptr<Sequel>(const ViewContext& context)>;
  /// Runs a pass for one listener, which hears what the view of `query` would. Only after `finish`.
  void replay(const Query& query, const MakeSequel& make_listener);

 private:
  class State;
  std::unique_ptr<State> state_;
};

/// The complete answer to one question. Throws Error.
Report answer(LogSet& logs, Symbolizer& symbolizer, Question question);

}  // namespace memlog
