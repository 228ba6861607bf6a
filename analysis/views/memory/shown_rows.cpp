#include "views/memory/shown_rows.h"

#include <algorithm>
#include <utility>

#include "views/memory/ledger.h"

namespace memlog {
namespace {

class ShownRows final : public Ledger, public Sequel {
 public:
  ShownRows(const ViewContext& context, RowIndex index, const Leftovers& left, Report& report)
      : Ledger(context, false),
        index_(std::move(index)),
        places_(left.ranking.places(index_.size())),
        other_(left.ranking.shown.size()),
        draws_timelines_(left.timelines),
        late_peak_(left.late_peak),
        report_(report) {}

  void on_changes(MemoryKind /*kind*/, BlockChanges changes) override {
    enter(changes, [&](const BlockChange& change, PeakSerial /*peak*/) { return place_of(change); });
  }
  void on_abandon(MemoryKind /*kind*/, const Block& block) override { abandon(block, place_of(block)); }

  void on_past(const PastFact& fact) override {
    enter(fact, fact.has_site() ? place_of(fact.block) : RowId{});
  }

  [[nodiscard]] bool has_heard_enough() const override {
    // The ceilings of a folded past are no events, and come after those that it has.
    if (context().least_step != Duration{}) return false;
    return charts().window_start() && charts().events() >= late_peak_.after_events;
  }

  void finish() override {
    if (draws_timelines_) {
      std::vector<RowId> shown;
      for (size_t place = 0; place < other_; ++place) shown.push_back(static_cast<RowId>(place));
      charts().draw(shown, report_);
    }
    if (report_.other_rows.empty()) return;
    Row& other = report_.rows.back();
    other.usage.peak_bytes =
        std::max(late_peak_.bytes, other_ < accounts().size() ? accounts()[other_].peak_bytes() : 0);
    other.peak_is_least = may_exceed(other_, other.usage.peak_bytes);
    if (other.error) other.error->peak_bytes = variances().at(other_).error().peak_bytes;
  }

 private:
  RowId place_of(const Block& block) {
    return static_cast<RowId>(places_.at(index_of(index_.row_of(block))));
  }

  RowIndex index_;
  std::vector<uint32_t> places_;
  size_t other_;
  bool draws_timelines_;
  LatePeak late_peak_;
  Report& report_;
};

}  // namespace

std::unique_ptr<Sequel> make_shown_rows(const ViewContext& context, RowIndex index, const Leftovers& left,
                                        Report& report) {
  return std::make_unique<ShownRows>(context, std::move(index), left, report);
}

}  // namespace memlog
