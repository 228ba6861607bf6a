#include "aggregate/report_builder.h"

#include <fmt/format.h>

#include "aggregate/leaks.h"

namespace memlog {
namespace {

class BothListeners final : public ReplayListener {
 public:
  BothListeners(ReplayListener& first, ReplayListener& second) : first_(first), second_(second) {}

  void on_window_open(Duration now) override { tell(&ReplayListener::on_window_open, now); }
  void on_time(Duration now) override { tell(&ReplayListener::on_time, now); }
  void on_allocate(const Block& block) override { tell(&ReplayListener::on_allocate, block); }
  void on_free(const Block& block, ThreadId freed_by, bool temporary) override {
    tell(&ReplayListener::on_free, block, freed_by, temporary);
  }
  void on_abandon(const Block& block) override { tell(&ReplayListener::on_abandon, block); }
  void on_stray_free(StrayFree kind) override { tell(&ReplayListener::on_stray_free, kind); }
  void on_rss(ProcessId process, uint64_t process_bytes, uint64_t total_bytes) override {
    tell(&ReplayListener::on_rss, process, process_bytes, total_bytes);
  }
  void on_mark(ThreadId thread, NameId name) override { tell(&ReplayListener::on_mark, thread, name); }
  void on_recording(ProcessId process, bool on) override { tell(&ReplayListener::on_recording, process, on); }
  void on_process_start(ProcessId process) override { tell(&ReplayListener::on_process_start, process); }
  void on_process_end(ProcessId process) override { tell(&ReplayListener::on_process_end, process); }
  void on_thread_end(ThreadId thread) override { tell(&ReplayListener::on_thread_end, thread); }
  void on_span_begin(ThreadId thread, SiteId site, uint64_t instructions) override {
    tell(&ReplayListener::on_span_begin, thread, site, instructions);
  }
  void on_span_end(ThreadId thread, uint64_t instructions) override {
    tell(&ReplayListener::on_span_end, thread, instructions);
  }
  void on_cpu_sample(ThreadId thread, SiteId site, Duration cpu_time) override {
    tell(&ReplayListener::on_cpu_sample, thread, site, cpu_time);
  }

 private:
  template <class Method, class... Arguments>
  void tell(Method method, const Arguments&... arguments) {
    (first_.*method)(arguments...);
    (second_.*method)(arguments...);
  }

  ReplayListener& first_;
  ReplayListener& second_;
};

std::unique_ptr<ViewBuilder> make_time_view(Selection& selection) {
  if (selection.query().view == View::spans) return make_spans_builder(selection);
  if (selection.query().view == View::cpu) return make_cpu_builder(selection);
  return nullptr;
}

MemoryView::Purpose purpose_of(View view, bool follows_log) {
  if (view == View::leaks || view == View::spans || view == View::cpu) return MemoryView::Purpose::sums;
  return follows_log ? MemoryView::Purpose::only_pass : MemoryView::Purpose::first_pass;
}

std::vector<ModuleBuild> builds_of(const Catalog& catalog) {
  std::vector<ModuleBuild> builds;
  for (const Module& module : catalog.modules) {
    if (module.path.empty()) continue;
    ModuleBuild& build = builds.emplace_back();
    build.name = module.path.substr(module.path.rfind('/') + 1);
    for (const char byte : module.build_id)
      build.build_id += fmt::format("{:02x}", static_cast<uint8_t>(byte));
  }
  return builds;
}

}  // namespace

ReportBuilder::ReportBuilder(Selection& selection, bool follows_log)
    : selection_(selection),
      replayer_(selection, selection.query().view == View::leaks),
      memory_(selection, purpose_of(selection.query().view, follows_log)),
      time_view_(make_time_view(selection)) {
  if (time_view_) both_ = std::make_unique<BothListeners>(memory_, *time_view_);
}

void ReportBuilder::feed(std::span<const Event> events) {
  if (both_) return replayer_.feed(events, *both_);
  replayer_.feed(events, memory_);
}

std::optional<std::string> ReportBuilder::catch_up(const PassSummary& summary) {
  replayer_.catch_up(summary.duration, both_ ? *both_ : memory_);
  return replayer_.window().complaint(summary.duration);
}

Report ReportBuilder::build(const PassSummary& summary) {
  const Query& query = selection_.query();
  Report report;
  report.view = query.view;
  report.by = query.by;
  report.sort = query.sort;
  report.complete = summary.complete;
  report.lost_events = summary.lost_events;
  report.heap_untraced = summary.heap_untraced;
  report.still_running = summary.still_running;
  report.warnings = summary.warnings;
  report.duration = summary.duration;
  report.modules = builds_of(selection_.catalog());
  report.has_pools = replayer_.findings().has_pools;
  report.has_spans = replayer_.findings().has_spans;
  report.has_cpu_samples = replayer_.findings().has_cpu_samples;

  leftovers_ = memory_.fill(report);
  const auto peak_of = [&](MemoryKind kind) {
    return kind == replayer_.viewed_kind() ? report.total.usage.peak_bytes : replayer_.peak_bytes(kind);
  };
  report.peak_heap_bytes = peak_of(MemoryKind::heap);
  report.peak_mapped_bytes = peak_of(MemoryKind::mapped);
  list_processes(report);
  if (query.view == View::leaks && !replayer_.window().is_ahead()) fill_leaks(selection_, replayer_, report);
  if (time_view_) time_view_->fill(report);

  warn_of_anomalies(report);
  for (std::string& warning : selection_.warnings()) report.warnings.push_back(std::move(warning));
  return report;
}

void ReportBuilder::list_processes(Report& report) {
  const Catalog& catalog = selection_.catalog();
  std::vector<std::vector<Thread>> threads(catalog.processes.size());
  for (size_t index = 0; index < catalog.threads.size(); ++index) {
    const auto id = static_cast<ThreadId>(index);
    const ThreadInfo& thread = catalog.threads[id];
    if (selection_.keeps_thread(id)) threads[index_of(thread.process)].push_back({thread.tid, thread.name});
  }
  for (size_t index = 0; index < catalog.processes.size(); ++index) {
    const auto id = static_cast<ProcessId>(index);
    if (!selection_.keeps_process(id)) continue;
    const ProcessInfo& info = catalog.processes[id];
    Process& process = report.processes.emplace_back();
    process.pid = info.pid;
    process.parent = info.parent_pid;
    process.command = info.command;
    process.allocator = info.allocator;
    process.ended = info.ended;
    process.forked = info.forked;
    process.start = replayer_.lifetime(id).start;
    process.end = replayer_.lifetime(id).end.value_or(report.duration);
    process.threads = std::move(threads[index]);
    memory_.fill_process(id, process);
  }
}

void ReportBuilder::warn_of_anomalies(Report& report) const {
  if (const uint64_t count = report.total.unmatched_frees; count != 0) {
    report.warnings.push_back(fmt::format("{} {} no block in the log, and no row counts {}", count,
                                          count == 1 ? "free matches" : "frees match",
                                          count == 1 ? "it" : "them"));
  }
  if (const uint64_t count = replayer_.findings().reused_addresses; count != 0) {
    report.warnings.push_back(
        fmt::format("{} at an address that was still live; the earlier block counts as freed at that moment",
                    count == 1 ? "1 allocation was" : fmt::format("{} allocations were", count)));
  }
  if (report.sample_bytes != 0 && report.sort == SortBy::temporary) {
    report.warnings.emplace_back("a sampled log can't show which blocks were temporary");
  }
}

}  // namespace memlog
