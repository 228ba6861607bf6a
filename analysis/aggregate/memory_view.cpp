#include "aggregate/memory_view.h"

#include <utility>

namespace memlog {

MemoryView::MemoryView(Selection& selection, Purpose purpose)
    : other_peak_(purpose == Purpose::sums ? 0 : rows_wanted(selection.query()), selection.query().sort),
      selection_(selection),
      purpose_(purpose),
      charts_(selection.query(), selection.workspace().logs().outline().interval,
              purpose == Purpose::first_pass && rows_wanted(selection.query()) != 0),
      annotations_(selection.catalog()) {
  if (purpose != Purpose::sums && selection.query().stacks_per_row != 0) {
    stacks_.emplace(selection);
    has_details_ = true;
  }
}

void MemoryView::turn_to(ProcessId process) {
  processes_.resize(std::max(processes_.size(), index_of(process_) + 1));
  ProcessSum& ended = processes_[index_of(process_)];
  ended.allocations += std::exchange(process_allocations_, 0);
  ended.peak_bytes = std::max(ended.peak_bytes, ended.held_bytes + (high_bytes_ - turn_opening_bytes_));
  ended.held_bytes += held_bytes_ - turn_opening_bytes_;
  uncharted_high_bytes_ = std::max(uncharted_high_bytes_, high_bytes_);
  high_bytes_ = turn_opening_bytes_ = held_bytes_;
  process_ = process;
}

void MemoryView::prepare_allocation(const Block& block) {
  if (block.process != process_) turn_to(block.process);
  while (rows_.size() <= index_of(block.row)) {
    rows_.emplace_back();
    other_peak_.add_row();
  }
  plain_rows_ = has_details_ ? 0 : rows_.size();
  if (stacks_) {
    const uint32_t index = stacks_->index_of_stack(block);
    if (index == stack_accounts_.size()) stack_accounts_.emplace_back();
    stack_accounts_[index].add(block, peak_serial_);
  }
  if (is_estimate_) {
    const Account& row = rows_[index_of(block.row)];
    variances_.resize(rows_.size());
    variances_[index_of(block.row)].add(block, row.held_bytes() + block.bytes > row.peak_bytes());
    total_variance_.add(block, held_bytes_ + block.bytes > peak_bytes_);
  }
}

void MemoryView::prepare_free(const Block& block, bool temporary) {
  if (block.process != process_) turn_to(block.process);
  if (stacks_) stack_accounts_[stacks_->index_of_stack(block)].remove(block, temporary, peak_serial_);
  if (block.sampled) {
    variances_[index_of(block.row)].remove(block);
    total_variance_.remove(block);
  }
}

void MemoryView::on_abandon(const Block& block) {
  if (block.process != process_) turn_to(block.process);
  if (stacks_) stack_accounts_[stacks_->index_of_stack(block)].abandon(block, peak_serial_);
  if (block.sampled) {
    variances_[index_of(block.row)].abandon(block);
    total_variance_.abandon(block);
  }
  rows_[index_of(block.row)].abandon(block, peak_serial_);
  other_peak_.fall(block.row, block.bytes);
  held_bytes_ -= block.bytes;
}

void MemoryView::on_window_open(Duration now) {
  window_start_ = now;
  turn_to(process_);
  for (Account& account : rows_) account.open_window();
  for (Account& account : stack_accounts_) account.open_window();
  for (Variance& variance : variances_) variance.open_window();
  total_variance_.open_window();
  for (ProcessSum& process : processes_) process = {process.held_bytes, 0, process.held_bytes};
  sizes_ = {};
  named_callers_ = {};
  events_ = 0;
  uncharted_high_bytes_ = 0;
  peak_rss_bytes_ = rss_bytes_;
  set_peak();
  other_peak_.open_window(rows_, peak_serial_);
  annotations_.open_window(now);
  plan_checkpoint();
}

Levels MemoryView::take_levels() {
  turn_to(process_);
  return {now_ - *window_start_,
          events_,
          rows_,
          held_bytes_,
          std::exchange(uncharted_high_bytes_, 0),
          rss_bytes_};
}

void MemoryView::on_time(Duration now) {
  now_ = now;
  if (!window_start_ || !charts_.ends_time_step(now - *window_start_)) return;
  charts_.end_time_step(take_levels());
  plan_checkpoint();
}

void MemoryView::pass_checkpoint() {
  if (events_ == charts_.event_step_end()) charts_.end_event_step(take_levels());
  if (events_ == other_peak_.stretch_end()) other_peak_.end_stretch(rows_, peak_serial_, events_);
  plan_checkpoint();
}

void MemoryView::plan_checkpoint() {
  next_checkpoint_ = std::min(charts_.event_step_end(), other_peak_.stretch_end());
}

void MemoryView::on_stray_free(StrayFree kind) {
  ++(kind == StrayFree::inherited ? inherited_frees_ : unmatched_frees_);
}

void MemoryView::on_rss(ProcessId /*process*/, uint64_t /*process_bytes*/, uint64_t total_bytes) {
  rss_bytes_ = total_bytes;
  peak_rss_bytes_ = std::max(peak_rss_bytes_, total_bytes);
}

void MemoryView::on_mark(ThreadId thread, NameId name) { annotations_.mark(thread, name, {now_, events_}); }

void MemoryView::on_recording(ProcessId process, bool on) {
  annotations_.set_paused(process, !on, {now_, events_});
}

void MemoryView::on_process_start(ProcessId process) {
  sample_bytes_ = std::max(sample_bytes_, selection_.catalog().processes[process].sample_bytes);
  const View view = selection_.query().view;
  if (sample_bytes_ == 0 || view == View::mapped || view == View::pools) return;
  is_estimate_ = has_details_ = true;
  plain_rows_ = 0;
}

void MemoryView::on_process_end(ProcessId process) {
  annotations_.set_paused(process, false, {now_, events_});
}

uint64_t MemoryView::peak_bytes(RowId row) const {
  return window_start_ && index_of(row) < rows_.size() ? rows_[index_of(row)].peak_bytes() : 0;
}

double MemoryView::peak_error(RowId row) const {
  return index_of(row) < variances_.size() ? variances_[index_of(row)].error().peak_bytes : 0;
}

void MemoryView::fill_process(ProcessId id, Process& process) const {
  if (!window_start_ || index_of(id) >= processes_.size()) return;
  process.allocations = whole_count(processes_[index_of(id)].allocations);
  process.peak_bytes = processes_[index_of(id)].peak_bytes;
}

void MemoryView::draw(std::span<const RowId> shown, Report& report) {
  charts_.draw(take_levels(), shown, report);
  plan_checkpoint();
}

MemoryView::Leftovers MemoryView::fill(Report& report) {
  report.from = window_start_.value_or(now_);
  report.to = now_;
  report.sample_bytes = sample_bytes_;
  report.total.name = "total";
  Leftovers leftovers;
  if (!window_start_) {
    Charts(selection_.query(), selection_.workspace().logs().outline().interval, false).draw({}, {}, report);
    return leftovers;
  }

  turn_to(process_);
  std::vector<Usage> usages;
  usages.reserve(rows_.size());
  for (const Account& row : rows_) usages.push_back(row.usage(peak_serial_));
  if (purpose_ == Purpose::sums) {
    for (const Usage& usage : usages) add_usage(report.total.usage, usage);
    draw({}, report);
  } else {
    fill_rows(usages, report, leftovers);
  }
  report.total.usage.peak_bytes = peak_bytes_;
  report.total.peak_time = peak_time_;
  report.total.unmatched_frees = unmatched_frees_;
  report.total.inherited_frees = inherited_frees_;
  if (is_estimate_) report.total.error = total_variance_.error();
  report.sizes = sizes_.classes();
  report.peak_rss_bytes = peak_rss_bytes_;
  annotations_.fill(report);
  return leftovers;
}

void MemoryView::fill_rows(const std::vector<Usage>& usages, Report& report, Leftovers& leftovers) {
  Ranking ranking = rank_rows(usages, selection_);
  list_rows(ranking, usages, selection_, report);
  named_callers_.fill(selection_, report);
  if (is_estimate_) fill_errors(ranking, variances_, report);
  if (stacks_) {
    const auto describe = [&](uint32_t index) {
      StackUsage stack;
      stack.usage = stack_accounts_[index].usage(peak_serial_);
      return stack;
    };
    stacks_->fill(ranking, describe, report);
  }
  leftovers.timelines = !charts_.has_rows();
  if (charts_.has_rows()) draw(ranking.shown, report);

  if (!ranking.folded.empty()) {
    other_peak_.end_stretch(rows_, peak_serial_, events_);
    plan_checkpoint();
    OtherPeak::Answer answer = other_peak_.answer(ranking.shown);
    Usage& other = report.rows.back().usage;
    other.peak_bytes = std::max(answer.at_least_bytes, other.bytes_at_peak);
    for (const Row& row : report.other_rows)
      other.peak_bytes = std::max(other.peak_bytes, row.usage.peak_bytes);
    // The error of an estimated peak is known only at its moment, which may be anywhere.
    if (is_estimate_) answer.doubts = {OtherPeak::Doubt{}};
    if (ranking.folded.size() > 1) leftovers.doubts = std::move(answer.doubts);
  }
  leftovers.shown = std::move(ranking.shown);
}

}  // namespace memlog
