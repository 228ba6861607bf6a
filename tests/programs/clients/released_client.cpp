// A client of the analysis library as it was first released. It names all that was public then, and so it
// must go on compiling as it is.
#include <memlog/analysis.h>

namespace client {

using namespace memlog;

static_assert(int(View::heap) == 0 && int(View::mapped) == 1 && int(View::pools) == 2 &&
              int(View::leaks) == 3 && int(View::spans) == 4 && int(View::cpu) == 5);
static_assert(int(GroupBy::tag) == 0 && int(GroupBy::function) == 1 && int(GroupBy::line) == 2 &&
              int(GroupBy::type) == 3 && int(GroupBy::module) == 4 && int(GroupBy::thread) == 5 &&
              int(GroupBy::process) == 6 && int(GroupBy::size) == 7);
static_assert(int(SortBy::peak) == 0 && int(SortBy::at_peak) == 1 && int(SortBy::allocated) == 2 &&
              int(SortBy::count) == 3 && int(SortBy::live) == 4 && int(SortBy::growth) == 5 &&
              int(SortBy::temporary) == 6);
static_assert(int(Ending::unknown) == 0 && int(Ending::exit) == 1 && int(Ending::exec) == 2);

template <class... Members>
void use(const Members&... /*members*/) {}

void use_rows(const Report& report, const Row& row, const Usage& usage, const StackUsage& stack) {
  use(row.name, row.is_other, row.usage, row.timeline, row.event_timeline, row.stacks, row.named_caller);
  if (row.error)
    use(row.error->allocations, row.error->allocated_bytes, row.error->peak_bytes, row.error->live_bytes);
  if (row.leak) use(row.leak->oldest_age, row.leak->mean_age, row.leak->grows_steadily);
  use(usage.allocations, usage.frees, usage.allocated_bytes, usage.freed_bytes, usage.peak_bytes,
      usage.bytes_at_peak, usage.live_bytes, usage.live_blocks, usage.growth_bytes, usage.temporary,
      usage.start_bytes);
  use(stack.usage, stack.cpu_samples, stack.cpu_time, stack.oldest_age);
  for (const uint32_t index : stack.frames) {
    const Frame& frame = report.frames[index];
    use(frame.function, frame.file, frame.line, frame.module, frame.offset, frame.inlined, frame.wrapper);
  }
}

void use_run(const Report& report) {
  use(report.view, report.by, report.sort, report.complete, report.lost_events, report.still_running,
      report.heap_untraced, report.warnings, report.sample_bytes, report.duration, report.from, report.to,
      report.interval, report.events_per_step, report.events, report.other_rows, report.suppressed_blocks,
      report.suppressed_bytes, report.peak_heap_bytes, report.peak_mapped_bytes, report.peak_rss_bytes,
      report.rss_timeline, report.has_pools, report.has_spans, report.has_cpu_samples, report.span_cost);
  const Total& total = report.total;
  use(total.peak_time, total.step_peaks, total.event_step_peaks, total.unmatched_frees,
      total.inherited_frees);
  for (const Process& process : report.processes) {
    use(process.pid, process.parent, process.command, process.allocator, process.ended, process.forked,
        process.start, process.end, process.allocations, process.peak_bytes);
    for (const Thread& thread : process.threads) use(thread.tid, thread.name);
  }
  for (const Mark& mark : report.marks) use(mark.name, mark.time, mark.pid, mark.events);
  for (const Pause& pause : report.pauses) use(pause.from, pause.to, pause.pid, pause.events);
  for (const ModuleBuild& module : report.modules) use(module.name, module.build_id);
  for (const SizeClass& size : report.sizes) use(size.up_to_bytes, size.allocations, size.allocated_bytes);
  for (const SpanRow& span : report.spans) {
    use(span.path, span.name, span.depth, span.calls, span.unfinished_calls, span.total, span.self,
        span.allocations, span.frees, span.allocated_bytes, span.self_allocations, span.self_allocated_bytes,
        span.instructions);
  }
  const CpuProfile& cpu = report.cpu;
  use(cpu.samples, cpu.requested_hz, cpu.cpu_time, cpu.achieved_hz());
  for (const CpuRow& row : cpu.rows) use(row.name, row.is_other, row.running, row.waiting, row.stacks);
}

/// The allocations of threads in the scope `worker` after the mark `kept`, or the reason why there is no
/// answer.
std::string worker_allocations(const std::filesystem::path& log) {
  const Query query{.view = View::heap,
                    .by = GroupBy::tag,
                    .sort = SortBy::count,
                    .top = 5,
                    .from = Moment("kept"),
                    .to = Moment(Duration::max()),
                    .interval = std::chrono::seconds(1),
                    .tags = {"worker"},
                    .processes = {},
                    .threads = {},
                    .rule_files = {},
                    .rule_lines = {},
                    .suppression_files = {},
                    .stacks_per_row = Query::all_stacks};
  try {
    Analysis analysis({log});
    double fraction_read = 0;
    analysis.on_progress([&](double fraction) { fraction_read = fraction; });
    const Report report = analysis.report(query);
    use_run(report);
    const Row& row = report.rows.at(0);
    use_rows(report, row, row.usage, row.stacks.at(0));
    return fraction_read > 0 ? std::to_string(row.usage.allocations) : "no progress";
  } catch (const Error& error) {
    return static_cast<const std::runtime_error&>(error).what();
  }
}

}  // namespace client
