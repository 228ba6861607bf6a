// The JSON report. docs/reference.md lists its fields.
#include <cmath>

#include "base/names.h"
#include "compare/comparison.h"
#include "compare/snapshot.h"
#include "output/json_snapshots.h"
#include "output/json_writer.h"
#include "output/output.h"
#include "output/resident_output.h"
#include "output/wording.h"
#include "views/table.h"

namespace memlog {
namespace {

class JsonReport {
 public:
  JsonReport(const OutputJob& job, std::ostream& out) : job_(job), report_(job.report), json_(out, 2) {}

  void write() {
    json_.object([&] {
      write_run();
      if (report_.view == View::heap) list("findings", report_.findings);
      if (!job_.verdicts.empty()) list("budgets", job_.verdicts);
      json_.key("total").object([&] { write_total(); });
      json_.field("peak_heap_bytes", report_.peak_heap_bytes);
      json_.field("peak_mapped_bytes", report_.peak_mapped_bytes);
      json_.field("peak_rss_bytes", report_.peak_rss_bytes);
      if (report_.peak_pss_bytes) json_.field("peak_pss_bytes", *report_.peak_pss_bytes);
      if (report_.end_rss_bytes) json_.field("end_rss_bytes", *report_.end_rss_bytes);
      if (report_.residency) write_json_fields(json_, *report_.residency);
      json_.field("rss_timeline", report_.rss_timeline);
      list("rss_unknown", report_.rss_unknown);
      json_.field("peak_rss_is_partial", report_.peak_rss_is_partial);
      switch (report_.view) {
        case View::spans: write_spans(); break;
        case View::cpu: write_cpu(); break;
        default: write_memory();
      }
      if (job_.comparison != nullptr) json_.key("comparison").object([&] { write(*job_.comparison); });
    });
  }

 private:
  template <class Item>
  void list(std::string_view name, const std::vector<Item>& items) {
    json_.key(name).array([&] {
      for (const Item& item : items) json_.object([&] { write(item); });
    });
  }

  void write_run() {
    json_.field("schema", json_schema);
    json_.field("complete", report_.complete);
    json_.field("lost_events", report_.lost_events);
    json_.field("heap_untraced", report_.heap_untraced);
    json_.field("still_running", report_.still_running);
    if (report_.was_paused) json_.field("was_paused", true);
    if (report_.frees_unrecorded) json_.field("frees_unrecorded", true);
    json_.field("warnings", warnings_and_notes(report_));
    json_.field("view", name_of(report_.view));
    json_.field("by", name_of(report_.by));
    json_.field("tag_edition", static_cast<uint32_t>(job_.query.tag_edition));
    json_.field("sort", name_of(report_.sort));
    json_.field("selection", selection_of(job_.query));
    json_.field("sample_bytes", report_.sample_bytes);
    json_.field("duration_ms", report_.duration);
    json_.field("from_ms", report_.from);
    json_.field("to_ms", report_.to);
    json_.field("interval_ms", report_.interval);
    json_.field("detail_from_ms", report_.detail_from);
    list("processes", report_.processes);
    list("modules", report_.modules);
    list("marks", report_.marks);
    list("pauses", report_.pauses);
    write_snapshot_fields(json_, report_);
  }

  void write(const Process& process) {
    json_.field("pid", process.pid);
    json_.field("parent", process.parent);
    if (process.pid_namespace != 0) json_.field("pid_namespace", process.pid_namespace);
    json_.field("command", process.command);
    json_.field("allocator", process.allocator);
    json_.field("ended", name_of(process.ended));
    if (process.exit_status) json_.field("exit_status", *process.exit_status);
    if (process.signal) json_.field("signal", *process.signal);
    json_.field("forked", process.forked);
    json_.field("attached", process.attached);
    if (process.merged_count != 0) json_.field("merged_count", process.merged_count);
    json_.field("start_ms", process.start);
    json_.field("end_ms", process.end);
    json_.field("allocations", process.allocations);
    json_.field("peak_bytes", process.peak_bytes);
    if (process.peak_is_least) json_.field("peak_is_least", true);
    json_.field("peak_rss_bytes", process.peak_rss_bytes);
    if (process.last_reading) json_.field("end_rss_bytes", process.last_reading->rss_bytes);
    list("threads", process.threads);
  }

  void write(const Finding& finding) {
    json_.field("kind", name_of(finding.kind));
    json_.field("row", finding.row);
    json_.field("bytes", finding.bytes);
    json_.field("text", finding.text);
    if (finding.line != 0) {
      json_.field("file", finding.file);
      json_.field("line", finding.line);
    }
    json_.field("view", name_of(finding.view));
    if (finding.stretch) write(*finding.stretch);
  }

  void write(const Verdict& verdict) {
    json_.field("flag", verdict.flag);
    json_.field("limit", verdict.limit);
    json_.field("outcome", name_of(verdict.outcome()));
    json_.field("judged", verdict.refusal.empty() ? verdict.judged : verdict.refusal);
    json_.field("breaches", verdict.breaches);
  }

  void write(const Stretch& stretch) {
    json_.field("from_ms", stretch.from);
    json_.field("to_ms", stretch.to);
  }

  void write(const Thread& thread) {
    json_.field("tid", thread.tid);
    json_.field("name", thread.name);
  }

  void write(const ModuleBuild& module) {
    json_.field("name", module.name);
    json_.field("build_id", module.build_id);
  }

  void write(const Mark& mark) {
    json_.field("name", mark.name);
    json_.field("time_ms", mark.time);
    json_.field("pid", mark.pid);
  }

  void write(const Pause& pause) {
    json_.field("from_ms", pause.from);
    json_.field("to_ms", pause.to);
    json_.field("pid", pause.pid);
  }

  void write(const Usage& usage) {
    json_.field("allocations", usage.allocations);
    json_.field("frees", usage.frees);
    json_.field("allocated_bytes", usage.allocated_bytes);
    json_.field("freed_bytes", usage.freed_bytes);
    json_.field("peak_bytes", usage.peak_bytes);
    json_.field("bytes_at_peak", usage.bytes_at_peak);
    json_.field("live_bytes", usage.live_bytes);
    json_.field("live_blocks", usage.live_blocks);
    json_.field("growth_bytes", usage.growth_bytes);
    json_.field("temporary", usage.temporary);
    write_snapshot_fields(json_, report_, usage);
    if (report_.residency) write_json_fields(json_, usage.resident);
    if (!report_.knows_churn) return;
    json_.field("short_lived", usage.churn.short_lived);
    json_.field("growth_steps", usage.churn.growth_steps);
    json_.field("copied_bytes", usage.churn.copied_bytes);
    json_.field("grown_bytes", usage.churn.grown_bytes);
  }

  void write_figures_of(const Row& row) {
    write(row.usage);
    if (row.peak_is_least) json_.field("peak_is_least", true);
    if (row.error) {
      json_.key("error").object([&] {
        json_.field("allocations", std::round(row.error->allocations));
        json_.field("allocated_bytes", std::round(row.error->allocated_bytes));
        json_.field("peak_bytes", std::round(row.error->peak_bytes));
        json_.field("live_bytes", std::round(row.error->live_bytes));
      });
    }
    if (!row.named_caller.empty()) json_.field("named_caller", row.named_caller);
    if (row.holder) write_holder_fields(json_, *row.holder);
    if (row.leak) {
      json_.field("oldest_age_ms", row.leak->oldest_age);
      json_.field("mean_age_ms", row.leak->mean_age);
      json_.field("grows_steadily", row.leak->grows_steadily);
    }
  }

  void write_total() {
    const Total& total = report_.total;
    write_figures_of(total);
    json_.field("peak_ms", total.peak_time);
    json_.field("unmatched_frees", total.unmatched_frees);
    json_.field("inherited_frees", total.inherited_frees);
    json_.field("timeline", total.timeline);
    json_.field("step_peaks", total.step_peaks);
  }

  void write(const Row& row) {
    json_.field("name", row.name);
    if (row.is_other) json_.field("other", true);
    write_figures_of(row);
    json_.field("timeline", row.timeline);
    if (job_.query.stacks_per_row > 0) list("stacks", row.stacks);
  }

  void write(const StackUsage& stack) {
    if (report_.view == View::cpu) {
      json_.field("running", stack.cpu_samples);
    } else {
      write(stack.usage);
    }
    if (stack.oldest_age) json_.field("oldest_age_ms", *stack.oldest_age);
    if (stack.peak_is_least) json_.field("peak_is_least", true);
    if (stack.folded) json_.field("folded", true);
    json_.key("frames").array([&] {
      for (const uint32_t frame : stack.frames) json_.object([&] { write(report_.frames[frame]); });
    });
  }

  void write(const Frame& frame) {
    json_.field("function", frame.function);
    if (!frame.file.empty()) json_.field("file", frame.file);
    if (frame.line != 0) json_.field("line", frame.line);
    json_.field("module", frame.module);
    json_.field("offset", frame.offset);
    if (!frame.language.empty()) json_.field("language", frame.language);
    if (frame.inlined) json_.field("inlined", true);
    if (frame.wrapper) json_.field("wrapper", true);
    if (frame.own) json_.field("own", true);
    if (frame.folded) json_.field("folded", true);
  }

  void write(const SizeClass& size) {
    json_.field("up_to_bytes", size.up_to_bytes);
    json_.field("allocations", size.allocations);
    json_.field("allocated_bytes", size.allocated_bytes);
  }

  void write_memory() {
    list("rows", report_.rows);
    json_.key("other_rows").array([&] {
      for (const Row& row : report_.other_rows) {
        json_.object([&] {
          json_.field("name", row.name);
          write_figures_of(row);
        });
      }
    });
    list("sizes", report_.sizes);
    if (shows_survivors(report_.view)) {
      json_.field("suppressed_blocks", report_.suppressed_blocks);
      json_.field("suppressed_bytes", report_.suppressed_bytes);
    }
  }

  void write(const SpanRow& span) {
    json_.field("name", span.path);
    json_.field("depth", span.depth);
    json_.field("calls", span.calls);
    json_.field("unfinished_calls", span.unfinished_calls);
    json_.field("total_ms", span.total);
    json_.field("self_ms", span.self);
    json_.field("allocations", span.allocations);
    json_.field("frees", span.frees);
    json_.field("allocated_bytes", span.allocated_bytes);
    json_.field("self_allocations", span.self_allocations);
    json_.field("self_allocated_bytes", span.self_allocated_bytes);
    if (span.instructions) json_.field("instructions", *span.instructions);
  }

  void write_spans() {
    json_.field("span_cost_ns", report_.span_cost.count());
    list("rows", report_.spans);
  }

  void write(const CpuRow& row) {
    json_.field("name", row.name);
    if (row.is_other) json_.field("other", true);
    json_.field("running", row.running);
    json_.field("waiting", row.waiting);
    if (job_.query.stacks_per_row > 0) list("stacks", row.stacks);
  }

  void write_cpu() {
    const CpuProfile& cpu = report_.cpu;
    json_.field("samples", cpu.samples);
    json_.field("requested_hz", cpu.requested_hz);
    json_.field("achieved_hz", cpu.achieved_hz());
    json_.field("cpu_ms", cpu.cpu_time);
    list("rows", cpu.rows);
  }

  void write(const Figures& figures) {
    for (const Measure& measure : measures) json_.field(measure.field, figures.*measure.member);
  }

  void write(const Change& change) {
    json_.field("name", change.name);
    json_.field("presence", name_of(change.presence));
    if (!change.former_name.empty()) json_.field("former_name", change.former_name);
    if (!change.took_from.empty()) json_.field("took_from", change.took_from);
    json_.key("before").object([&] { write(change.before); });
    json_.key("after").object([&] { write(change.after); });
    if (change.error != Figures{}) json_.key("error").object([&] { write(change.error); });
  }

  void write(const Comparison& comparison) {
    json_.field("baseline", comparison.baseline);
    json_.field("warnings", comparison.warnings);
    json_.key("total").object([&] { write(comparison.total); });
    if (comparison.unreachable_before_bytes)
      json_.field("unreachable_before_bytes", *comparison.unreachable_before_bytes);
    json_.field("unchanged_rows", comparison.unchanged_rows);
    list("rows", comparison.rows);
  }

  const OutputJob& job_;
  const Report& report_;
  JsonWriter json_;
};

}  // namespace

void write_json(const OutputJob& job, std::ostream& out) {
  JsonReport(job, out).write();
  out << '\n';
}

}  // namespace memlog
