// Takes a format from its questions, through the passes that answer them, to its bytes.
#pragma once

#include <ostream>
#include <vector>

#include "output/formats.h"
#include "query/inquiry.h"

namespace memlog {

/// Members throw Error.
class Production {
 public:
  /// Asks the format's questions. `follows`: it is for `refresh`.
  Production(const Format& format, const Query& query, LogSet& logs, bool follows = false);

  /// For others' questions, which then share the format's passes.
  [[nodiscard]] Inquiry& inquiry() { return inquiry_; }

  /// Runs the passes.
  OutputJob answer();
  /// In place of `answer`, and as often as needed, while the logs grow. See Inquiry::refresh.
  OutputJob refresh();

  void write(const OutputJob& job, std::ostream& out);

 private:
  void ask(std::vector<Question> questions);
  [[nodiscard]] OutputJob job() const;

  const Format& format_;
  const Query& query_;
  LogSet& logs_;
  Symbolizer symbolizer_;
  Inquiry inquiry_;
  std::vector<const Answer*> answers_;
};

}  // namespace memlog
