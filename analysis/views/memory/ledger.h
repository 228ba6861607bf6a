// An account for each row, with the rows' timelines and sampling errors.
#pragma once

#include <vector>

#include "views/parts/charts.h"
#include "views/parts/past_ceilings.h"
#include "views/parts/variance.h"

namespace memlog {

/// A base for the memory view and its sequel, which differ in what their rows are.
class Ledger : public virtual Listener {
 public:
  void on_window_open(Duration now) override;
  void on_time(Duration now) override { charts_.set_time(now); }
  void on_rss(ProcessId process, uint64_t size_bytes) override { charts_.set_rss(process, size_bytes); }
  void on_process_start(ProcessId process) override;

 protected:
  /// See Charts for `may_drop_rows`. Throws Error.
  Ledger(const ViewContext& context, bool may_drop_rows)
      : context_(context), charts_(context, &accounts_, may_drop_rows) {}

  /// `row_of(change, peak)` is called just before the change is entered.
  template <class RowOf>
  void enter(BlockChanges changes, RowOf row_of) {
    charts_.follow(changes, [&](BlockChanges part, Swing swing) {
      return is_estimate_ ? enter_part<true>(part, swing, row_of) : enter_part<false>(part, swing, row_of);
    });
  }
  void abandon(const Block& block, RowId row);
  /// The row matters only if the fact has a site.
  void enter(const PastFact& fact, RowId row);
  [[nodiscard]] bool may_exceed(size_t row, uint64_t peak_bytes) const {
    return ceilings_.may_exceed(row, peak_bytes);
  }

  [[nodiscard]] const ViewContext& context() const { return context_; }
  [[nodiscard]] Charts& charts() { return charts_; }
  [[nodiscard]] const Charts& charts() const { return charts_; }
  [[nodiscard]] const std::vector<Account>& accounts() const { return accounts_; }
  [[nodiscard]] PeakSerial peak() const { return peak_; }
  [[nodiscard]] bool is_estimate() const { return is_estimate_; }
  /// By row, if the figures are estimates.
  [[nodiscard]] const std::vector<Variance>& variances() const { return variances_; }

 private:
  template <bool is_estimate, class RowOf>
  Swing enter_part(BlockChanges changes, Swing swing, RowOf row_of) {
    // On copies, which the compiler can keep in registers.
    uint64_t peak_bytes = charts_.peak_bytes();
    PeakSerial peak = peak_;
    for (const BlockChange& change : changes) {
      const size_t row = index_of(row_of(change, peak));
      if (row >= row_count_) [[unlikely]]
        add_rows(row + 1);
      Account& account = accounts_[row];
      if constexpr (is_estimate) {
        variances_[row].apply(change, account.held_bytes() + change.bytes > account.peak_bytes());
      }
      account.apply(change, peak);
      swing.add(change);
      if (swing.held_bytes > peak_bytes) [[unlikely]] {
        peak_bytes = swing.held_bytes;
        peak = next(peak);
      }
    }
    peak_ = peak;
    return swing;
  }

  void add_rows(size_t count);

  ViewContext context_;
  size_t row_count_ = 0;
  std::vector<Account> accounts_;
  std::vector<Variance> variances_;
  PastCeilings ceilings_;
  Charts charts_;
  PeakSerial peak_{};
  bool is_estimate_ = false;
};

}  // namespace memlog
