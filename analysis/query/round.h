// Questions that one pass answers together: their views, their totals, and the reports that come of them.
#pragma once

#include <map>
#include <memory>
#include <vector>

#include "query/folded_past.h"
#include "query/pass.h"
#include "read/log_set.h"
#include "views/parts/totals.h"

namespace memlog {

/// Members throw Error.
class Round {
 public:
  /// The window is that of `past.query()`.
  Round(const Catalog& catalog, const FoldedPast& past, std::vector<ViewContext> questions);

  /// Has the sequel of an earlier question hear this pass too, as that question's view did.
  void add(Sequel& sequel, const ViewContext& question);

  [[nodiscard]] Pass& pass() { return pass_; }
  [[nodiscard]] const ViewContext& question(size_t index) const { return questions_[index]; }
  [[nodiscard]] const Totals& totals(size_t question) const {
    return totals_.at({&questions_[question].filter, questions_[question].kind});
  }
  /// The question hears no more, and can't be reported on.
  void dismiss(size_t question);

  /// Of what the pass has heard and caught up with. `question` is an index into those given.
  Report report(size_t question, const PassSummary& summary);
  /// After the last report on the question. Null if that is complete.
  std::unique_ptr<Sequel> sequel(size_t question, Report& report) {
    return builders_[question]->sequel(report);
  }

 private:
  void describe_processes(const ViewContext& question, const Totals& totals, Report& report) const;
  Totals& totals_of(const ViewContext& question, MemoryKind kind);

  std::vector<ViewContext> questions_;
  const FoldedPast& past_;
  Pass pass_;
  std::map<std::pair<const Filter*, MemoryKind>, Totals> totals_;
  std::vector<std::unique_ptr<ViewBuilder>> builders_;
};

}  // namespace memlog
