#include "views/memory/memory_view.h"

#include <fmt/format.h>

#include <algorithm>

#include "views/memory/leaders.h"
#include "views/memory/ledger.h"
#include "views/memory/named_callers.h"
#include "views/memory/shown_rows.h"
#include "views/memory/symptoms.h"
#include "views/parts/row_details.h"
#include "views/parts/totals.h"
#include "views/table.h"

namespace memlog {
namespace {

class MemoryView final : public Ledger, public ViewBuilder {
 public:
  explicit MemoryView(const ViewContext& context)
      : Ledger(context, context.allows_sequel && rows_wanted(context.query) != 0),
        index_(context),
        leaders_(index_, context.query),
        stacks_(context),
        lists_stacks_(context.query.stacks_per_row != 0) {
    if (context.question.charted_stacks != 0) stack_charts_ = &charts().chart_stacks(stack_accounts_);
  }

  void start(const Totals& totals) override {
    const ViewContext& context = this->context();
    if (context.question.wants_findings && context.query.view == View::heap)
      growth_.emplace(accounts(), totals.sites(), std::max(context.log_interval, context.least_step),
                      context.least_step != Duration{});
  }

  void on_window_open(Duration now) override {
    Ledger::on_window_open(now);
    for (Account& account : stack_accounts_) account.open_window();
    on_time(now);
  }

  void on_time(Duration now) override {
    Ledger::on_time(now);
    if (growth_ && charts().window_start()) growth_->set_time(now, charts().events());
  }

  void on_mark(ThreadId /*thread*/, NameId /*name*/) override { charts().mark(); }

  void on_churn(std::span<const ChurnEvent> events) override {
    for (const ChurnEvent& event : events) {
      const ChurnUsage churn =
          event.is_growth_step ? ChurnUsage{0, 1, event.replaced_bytes, event.size_bytes} : ChurnUsage{1};
      const RowId row = index_.row_of(event);
      add_churn(grown_to(row_churn_, index_of(row)), churn);
      if (lists_stacks_) add_churn(grown_to(stack_churn_, stacks_.index_of_stack(row, event.site)), churn);
    }
  }

  void on_changes(MemoryKind /*kind*/, BlockChanges changes) override {
    if (wants_leaders()) leaders_.update(accounts(), peak(), charts().events());
    if (leaders_.are_known()) return lists_stacks_ ? take<true, true>(changes) : take<true, false>(changes);
    lists_stacks_ ? take<false, true>(changes) : take<false, false>(changes);
  }

  void on_abandon(MemoryKind /*kind*/, const Block& block) override {
    const RowId row = index_.row_of(block);
    if (lists_stacks_) account_of(row, block.site).abandon(block, peak());
    leaders_.rest().held_bytes -= leaders_.part_of_rest(row, block.bytes);
    abandon(block, row);
  }

  void on_past(const PastFact& fact) override {
    if (!fact.has_site()) return enter(fact, {});
    const Block& block = fact.block;
    const RowId row = index_.row_of(block);
    if (lists_stacks_) account_of(row, block.site).take(fact, peak());
    if (const auto* ceilings = fact.as<past::Ceilings>(); ceilings != nullptr && lists_stacks_)
      stack_ceilings_.add(stacks_.index_of_stack(row, block.site), block, *ceilings);
    enter(fact, row);
  }

  void fill(const LiveHeap& /*heap*/, Totals& totals, Report& report) override {
    index_.forget_names();
    std::vector<Usage> usages;
    usages.reserve(accounts().size());
    for (const Account& row : accounts()) usages.push_back(row.usage(peak()));
    for (size_t row = 0; row < row_churn_.size(); ++row) usages[row].churn = row_churn_[row];
    if (growth_ && !report.frees_unrecorded) find_symptoms(totals.sites(), usages, report);
    if (kind_of(report.view).hears_churn) judge_churn(report);
    rank(usages);
    list_rows(ranking_, usages, index_, report);
    mark_least_peaks(ranking_.shown, report.rows);
    mark_least_peaks(ranking_.folded, report.other_rows);
    name_callers(totals.sites(), context().attributor, context().query.by, report);
    if (is_estimate()) fill_errors(ranking_, variances(), report);
    if (lists_stacks_) fill_stacks(report);
    if (charts().has_rows()) charts().draw(ranking_.shown, report);
    charts().draw_stacks(ranking_.shown, stacks_.charted(), report);
    report.total.usage.peak_bytes = charts().peak_bytes();
    report.total.peak_is_least = totals.peak_is_least();
    report.total.error = totals.error();
    report.sizes = totals.sizes();
    if (!ranking_.folded.empty()) set_least_peak_of_other(report);
  }

  std::unique_ptr<Sequel> sequel(Report& report) override {
    // The error of an estimated peak is known only at its moment, which may be anywhere.
    const bool needs_all = is_estimate() || !charts().has_rows();
    const LatePeak late = needs_all ? LatePeak{} : leaders_.peak_without(ranking_.shown);
    const bool finds_peak =
        ranking_.folded.size() > 1 && context().question.most_replayed_events != 0 &&
        std::min(late.after_events, charts().events()) <= context().question.most_replayed_events;
    if (!finds_peak && (charts().has_rows() || !context().question.needs_timelines)) return nullptr;
    return make_shown_rows(context(), std::move(index_), {ranking_, !charts().has_rows(), late}, report);
  }

 private:
  /// One loop for each case, with all that it calls inlined.
  template <bool has_leaders, bool lists_stacks>
  [[gnu::flatten]] void take(BlockChanges changes) {
    Swing rest = leaders_.rest();
    enter(changes, [&](const BlockChange& change, PeakSerial peak) {
      const RowId row = index_.row_of(change);
      if (has_leaders) {
        rest.held_bytes += leaders_.part_of_rest(row, change.added_bytes());
        rest.high_bytes = std::max(rest.high_bytes, rest.held_bytes);
      }
      if (lists_stacks) account_of(row, change.site).apply(change, peak);
      return row;
    });
    leaders_.rest() = rest;
  }

  [[nodiscard]] bool wants_leaders() const {
    return context().question.most_replayed_events != 0 && rows_wanted(context().query) != 0 &&
           charts().window_start();
  }

  Account& account_of(RowId row, SiteId site) {
    const uint32_t index = stacks_.index_of_stack(row, site);
    if (index == stack_accounts_.size()) stack_accounts_.emplace_back();
    if (stack_charts_ != nullptr) stack_charts_->touch(index);
    return stack_accounts_[index];
  }

  void find_symptoms(const SiteSums& sites, std::vector<Usage>& usages, Report& report) {
    const uint64_t least_bytes = std::max<uint64_t>(16 << 10, charts().peak_bytes() / 100);
    Symptoms symptoms(context(), index_, usages, report);
    symptoms.find_growth(growth_->growers(charts().now(), charts().events(), least_bytes));
    symptoms.find_churn(sites);
    report.findings = symptoms.findings();
    stack_growth_.clear();
    const Question& question = context().question;
    // Steady growth leads --sort growth. Whoever gives a window wants its own figures, but the page sorts
    // itself.
    const bool is_window = (question.query.from || question.query.to) && question.charted_stacks == 0;
    if (!question.is_for_people || is_window || !Symptoms::goes_by_site(report.by)) return;
    for (const auto& [row, bytes] : symptoms.growth_by_row())
      usages[index_of(row)].steady_growth_bytes = bytes;
    for (const auto& [site, bytes] : symptoms.growth_by_site()) {
      if (lists_stacks_) stack_growth_[stacks_.index_of_stack(index_.row_of({.site = site}), site)] += bytes;
    }
  }

  void judge_churn(Report& report) const {
    const bool is_nit =
        std::ranges::find(report.processes, "nit", &Process::allocator) != report.processes.end();
    report.knows_churn = !is_estimate() && !is_nit;
    if (!report.knows_churn) {
      report.warnings.push_back(fmt::format(
          "short lives and regrowth are unknown: {}",
          is_nit ? "a Nit log doesn't say which block a free ends" : "a sampled log lacks most blocks"));
    } else if (!context().has_addresses) {
      report.warnings.emplace_back(
          "the counts of short-lived blocks are estimates: a packed log doesn't say which of several equal "
          "blocks a free ends");
    }
  }

  void rank(const std::vector<Usage>& usages) {
    ranking_ = rank_rows(usages, index_, context().query);
    if (!context().question.room) return;
    ranking_.fit(*context().question.room, charts().steps(), [&](RowId row) -> size_t {
      if (charts().has_rows()) return charts().changes_of(row);
      const Usage& usage = usages[index_of(row)];
      return std::min(charts().steps(), usage.allocations + usage.frees + 1);
    });
  }

  void mark_least_peaks(const std::vector<RowId>& ids, std::vector<Row>& rows) const {
    for (size_t i = 0; i < ids.size(); ++i)
      rows[i].peak_is_least = may_exceed(index_of(ids[i]), rows[i].usage.peak_bytes);
  }

  void fill_stacks(Report& report) {
    const auto describe = [&](uint32_t index) {
      StackUsage stack;
      stack.usage = stack_accounts_[index].usage(peak());
      if (index < stack_churn_.size()) stack.usage.churn = stack_churn_[index];
      if (const auto found = stack_growth_.find(index); found != stack_growth_.end())
        stack.usage.steady_growth_bytes = found->second;
      stack.peak_is_least = stack_ceilings_.may_exceed(index, stack.usage.peak_bytes);
      return stack;
    };
    stacks_.fill(ranking_, index_, describe, report);
  }

  /// The most that it is known to have held. That is its peak if it has only one row.
  void set_least_peak_of_other(Report& report) const {
    Row& other = report.rows.back();
    uint64_t& peak_bytes = other.usage.peak_bytes;
    peak_bytes = std::max(
        {other.usage.bytes_at_peak, other.usage.start_bytes, leaders_.peak_without(ranking_.shown).bytes});
    uint64_t most_bytes = 0;
    for (const Row& row : report.other_rows) {
      peak_bytes = std::max(peak_bytes, row.usage.peak_bytes);
      most_bytes += row.usage.peak_bytes;
    }
    for (const auto* timeline : {&other.timeline, &other.event_timeline}) {
      for (const uint64_t bytes : *timeline) peak_bytes = std::max(peak_bytes, bytes);
    }
    other.peak_is_least = peak_bytes < std::min(most_bytes, report.total.usage.peak_bytes) ||
                          std::ranges::any_of(report.other_rows, &Row::peak_is_least);
  }

  RowIndex index_;
  Leaders leaders_;
  std::optional<GrowthWatch> growth_;
  RowStacks stacks_;
  std::vector<Account> stack_accounts_;
  PastCeilings stack_ceilings_;
  StackCharts* stack_charts_ = nullptr;
  std::map<uint32_t, uint64_t> stack_growth_;
  std::vector<ChurnUsage> row_churn_;
  std::vector<ChurnUsage> stack_churn_;
  bool lists_stacks_;
  Ranking ranking_;
};

}  // namespace

std::unique_ptr<ViewBuilder> make_memory_view(const ViewContext& context) {
  return std::make_unique<MemoryView>(context);
}

}  // namespace memlog
