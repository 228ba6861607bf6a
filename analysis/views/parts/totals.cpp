#include "views/parts/totals.h"

#include <algorithm>

namespace memlog {

Totals::Totals(const ViewContext& context, MemoryKind kind)
    : catalog_(context.catalog),
      kind_(kind),
      has_all_processes_(context.query.processes.empty()),
      charts_(context),
      annotations_(context.catalog),
      rss_(context.catalog, context.log_interval) {}

void Totals::on_window_open(Duration now) {
  charts_.open_window(now);
  annotations_.open_window(now);
  rss_.open_window(now);
  variance_.open_window();
  if (account_) account_->open_window();
  for (ProcessSum& process : processes_) process = {process.held_bytes, process.held_bytes};
  sizes_ = {};
  sites_.open_window();
  peak_ = next(peak_);
  overwrites_ = unmatched_frees_ = inherited_frees_ = 0;
}

Totals::ProcessSum& Totals::sum_of(ProcessId process) {
  if (index_of(process) >= processes_.size()) processes_.resize(index_of(process) + 1);
  return processes_[index_of(process)];
}

void Totals::on_changes(MemoryKind /*kind*/, BlockChanges changes) {
  if (account_) {
    for (const BlockChange& change : changes) account_->apply(change, {});
  }
  charts_.follow(changes, [&](BlockChanges part, Swing swing) {
    if (!is_estimate()) return add<false>(part, swing);
    add_variance(part, swing.held_bytes);
    return add<true>(part, swing);
  });
}

/// Changes come in long runs from one process, and the total swings as that process does.
template <bool is_estimate>
Swing Totals::add(BlockChanges changes, Swing swing) {
  SiteSums::Sum* const sites = sites_.all(catalog_.sites.size()).data();
  PeakSerial peak = peak_;
  uint64_t overwrites = 0;
  for (auto change = changes.begin(); change != changes.end();) {
    const ProcessId process = change->process;
    ProcessSum& sum = sum_of(process);
    Swing own{sum.held_bytes, sum.held_bytes};
    const uint64_t others_bytes = swing.held_bytes - sum.held_bytes;
    uint64_t own_bytes_at_peak = std::max(charts_.peak_bytes(), swing.high_bytes) - others_bytes;
    uint64_t plain_allocations = 0;
    double allocations = 0;
    for (; change != changes.end() && change->process == process; ++change) {
      sites[index_of(change->site)].add(*change, peak);
      own.add(*change);
      if (own.held_bytes > own_bytes_at_peak) [[unlikely]] {
        own_bytes_at_peak = own.held_bytes;
        peak = next(peak);
      }
      if (!is_estimate && change->action != BlockChange::Action::overwrite && SizeClasses::is_small(*change))
          [[likely]] {
        plain_allocations -= change->allocation_mask();
        sizes_.add_small(*change);
      } else {
        if (!change->is_free()) sizes_.add(*change);
        allocations += change->allocations();
        overwrites += static_cast<uint64_t>(change->action == BlockChange::Action::overwrite);
      }
    }
    allocations += static_cast<double>(plain_allocations);
    swing = {others_bytes + own.held_bytes, std::max(swing.high_bytes, others_bytes + own.high_bytes)};
    sum = {own.held_bytes, std::max(sum.peak_bytes, own.high_bytes), sum.allocations + allocations};
  }
  overwrites_ += overwrites;
  peak_ = peak;
  return swing;
}

void Totals::add_variance(BlockChanges changes, uint64_t held_bytes) {
  Swing swing{held_bytes, charts_.peak_bytes()};
  for (const BlockChange& change : changes) {
    variance_.apply(change, swing.held_bytes + change.bytes > swing.high_bytes);
    swing.add(change);
  }
}

void Totals::on_abandon(MemoryKind /*kind*/, const Block& block) {
  charts_.abandon(block);
  variance_.abandon(block);
  if (account_) account_->abandon(block, {});
  sum_of(block.process).held_bytes -= block.bytes;
  sum_of(block.site).held.add(-block.bytes, peak_);
}

void Totals::on_past(const PastFact& fact) {
  rss_.take_past(fact, has_all_processes_);
  if (const auto* strays = fact.as<past::Strays>()) {
    unmatched_frees_ += strays->unmatched;
    inherited_frees_ += strays->inherited;
    overwrites_ += strays->overwrites;
  }
  variance_.take(fact, charts_.held_bytes(), charts_.peak_bytes());
  if (const auto* level = fact.as<past::Level>()) sum_of(fact.block.site).held.add(level->added_bytes, peak_);
  const uint64_t peak_bytes = charts_.peak_bytes();
  charts_.take(fact);
  if (charts_.peak_bytes() > peak_bytes) peak_ = next(peak_);
  if (!fact.has_site()) return;
  if (account_) account_->take(fact, {});

  ProcessSum& sum = sum_of(fact.block.process);
  if (const auto* level = fact.as<past::Level>()) {
    sum.held_bytes += level->added_bytes;
    sum.peak_bytes = std::max(sum.peak_bytes, sum.held_bytes);
  } else if (const auto* ceilings = fact.as<past::Ceilings>()) {
    for (const size_t account : {size_t{0}, 1 + index_of(fact.block.process)})
      ceilings_.add(account, fact.block, *ceilings);
  } else {
    const auto* churn = fact.as<past::Churn>();
    const Block all =
        churn != nullptr ? Block{churn->size_bytes, churn->allocated_bytes, churn->count} : all_copies(fact);
    sizes_.add(all);
    sum_of(fact.block.site).allocated_bytes += all.bytes;
    sum.allocations += all.count;
  }
}

void Totals::on_stray_free(MemoryKind /*kind*/, ThreadId /*thread*/, StrayFree cause) {
  if (cause == StrayFree::unmatched) ++unmatched_frees_;
  if (cause == StrayFree::inherited) ++inherited_frees_;
}

void Totals::on_rss(ProcessId process, uint64_t size_bytes) {
  charts_.set_rss(process, size_bytes);
  rss_.set_size(process, size_bytes, charts_.now());
}

void Totals::on_process_end(ProcessId process) {
  annotations_.set_paused(process, false, instant());
  rss_.end(process, charts_.now());
  if (const uint64_t held_bytes = sum_of(process).held_bytes; held_bytes != 0)
    ending_bytes_[process] = held_bytes;
}

uint64_t Totals::last_bytes_of(ProcessId process) const {
  if (const auto ended = ending_bytes_.find(process); ended != ending_bytes_.end()) return ended->second;
  return index_of(process) < processes_.size() ? processes_[index_of(process)].held_bytes : 0;
}

void Totals::on_recording(ProcessId process, bool on) {
  was_paused_ |= !on;
  annotations_.set_paused(process, !on, instant());
}

void Totals::on_process_start(ProcessId process) {
  sample_bytes_ = std::max(sample_bytes_, catalog_.processes[process].sample_bytes);
}

std::optional<SamplingError> Totals::error() const {
  return is_estimate() ? std::optional(variance_.error()) : std::nullopt;
}

void Totals::describe_run(Report& report) const {
  report.from = charts_.window_start().value_or(charts_.now());
  report.to = charts_.now();
  report.sample_bytes = sample_bytes_;
  report.was_paused = was_paused_;
  if (!charts_.window_start()) return;
  report.total.unmatched_frees = unmatched_frees_;
  report.total.inherited_frees = inherited_frees_;
  rss_.describe_run(report);
  annotations_.fill(report);
}

void Totals::describe_process(ProcessId id, Process& process) const {
  process.peak_rss_bytes = rss_.peak_bytes_of(id);
  if (!charts_.window_start() || index_of(id) >= processes_.size()) return;
  process.allocations = whole_count(processes_[index_of(id)].allocations);
  process.peak_bytes = processes_[index_of(id)].peak_bytes;
  process.peak_is_least = ceilings_.may_exceed(1 + index_of(id), process.peak_bytes);
}

void Totals::describe_memory(Report& report) {
  if (charts_.window_start()) {
    report.total.usage = account_.value().usage({});
    report.total.usage.bytes_at_peak = charts_.peak_bytes();
    report.total.peak_is_least = peak_is_least();
    report.total.error = error();
    report.sizes = sizes();
  }
  charts_.draw({}, report);
}

size_t Totals::describe_steps(Report& report) {
  Report drawn;
  charts_.draw({}, drawn);
  report.interval = drawn.interval;
  report.events = drawn.events;
  report.rss_timeline = std::move(drawn.rss_timeline);
  return report.rss_timeline.size();
}

}  // namespace memlog
