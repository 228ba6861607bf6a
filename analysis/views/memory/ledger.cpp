#include "views/memory/ledger.h"

namespace memlog {

void Ledger::on_window_open(Duration now) {
  for (Account& account : accounts_) account.open_window();
  for (Variance& variance : variances_) variance.open_window();
  charts_.open_window(now);
  peak_ = next(peak_);
}

void Ledger::on_process_start(ProcessId process) {
  if (context_.kind != MemoryKind::heap || context_.catalog.processes[process].sample_bytes == 0) return;
  is_estimate_ = true;
  variances_.resize(row_count_);
}

void Ledger::add_rows(size_t count) {
  row_count_ = count;
  accounts_.resize(count);
  if (is_estimate_) variances_.resize(count);
}

void Ledger::abandon(const Block& block, RowId row) {
  accounts_.at(index_of(row)).abandon(block, peak_);
  if (is_estimate_) variances_[index_of(row)].abandon(block);
  charts_.abandon(block);
}

void Ledger::enter(const PastFact& fact, RowId row) {
  if (fact.has_site()) {
    if (index_of(row) >= row_count_) add_rows(index_of(row) + 1);
    Account& account = accounts_[index_of(row)];
    if (is_estimate_) variances_[index_of(row)].take(fact, account.held_bytes(), account.peak_bytes());
    account.take(fact, peak_);
    if (const auto* ceilings = fact.as<past::Ceilings>()) ceilings_.add(index_of(row), fact.block, *ceilings);
  }
  const uint64_t peak_bytes = charts_.peak_bytes();
  charts_.take(fact);
  if (charts_.peak_bytes() > peak_bytes) peak_ = next(peak_);
}

}  // namespace memlog
