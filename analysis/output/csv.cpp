// The CSV report: a line for each step and row of a memory view, or for each row of the others.
#include <fmt/format.h>

#include "base/escape.h"
#include "base/names.h"
#include "base/units.h"
#include "compare/comparison.h"
#include "output/output.h"
#include "output/resident_output.h"

namespace memlog {
namespace {

/// Never with an exponent, which some readers take for text.
std::string milliseconds(Duration duration) {
  std::string digits = fmt::format("{:.6f}", to_milliseconds(duration));
  digits.erase(digits.find_last_not_of('0') + 1);
  if (digits.ends_with('.')) digits.pop_back();
  return digits;
}

void write_timelines(const Report& report, std::ostream& out) {
  out << "time_ms," << name_of(report.by) << ",live_bytes\n";
  std::vector<std::string> names;
  names.reserve(report.rows.size());
  for (const Row& row : report.rows) names.push_back(csv_field(row.name));
  Duration step_end = report.from;
  for (size_t step = 0; step < report.total.timeline.size(); ++step) {
    step_end += std::min(report.interval, report.to - step_end);
    const std::string time = milliseconds(step_end);
    for (size_t row = 0; row < names.size(); ++row) {
      out << fmt::format("{},{},{}\n", time, names[row], report.rows[row].timeline.at(step));
    }
  }
}

void write_spans(const Report& report, std::ostream& out) {
  out << "span,calls,total_ms,self_ms,allocations,allocated_bytes,self_allocations,self_allocated_bytes\n";
  for (const SpanRow& span : report.spans) {
    out << fmt::format("{},{},{},{},{},{},{},{}\n", csv_field(span.path), span.calls,
                       milliseconds(span.total), milliseconds(span.self), span.allocations,
                       span.allocated_bytes, span.self_allocations, span.self_allocated_bytes);
  }
}

void write_cpu(const Report& report, std::ostream& out) {
  out << name_of(report.by) << ",running,waiting\n";
  for (const CpuRow& row : report.cpu.rows) {
    out << fmt::format("{},{},{}\n", csv_field(row.name), row.running, row.waiting);
  }
}

void write_holders(const Report& report, std::ostream& out) {
  out << "holder,kind,retained_bytes,retained_blocks,growth_bytes\n";
  for (const Row& row : report.rows) {
    out << fmt::format("{},{},{},{},{}\n", csv_field(row.name), row.holder ? name_of(row.holder->kind) : "",
                       row.usage.live_bytes, row.usage.live_blocks,
                       report.holder_growth ? std::to_string(row.usage.growth_bytes) : "");
  }
}

void write_resident(const Report& report, std::ostream& out) {
  out << name_of(report.by) << ",pinned_bytes,resident_bytes,untouched_bytes,live_blocks\n";
  for (const Row& row : report.rows) {
    const ResidentUsage& usage = row.usage.resident;
    out << fmt::format("{},{},{},{},{}\n", csv_field(row.name),
                       knows_pinned(report) ? std::to_string(usage.pinned_bytes) : "", usage.resident_bytes,
                       usage.untouched_bytes, row.usage.live_blocks);
  }
}

void write_churn(const Report& report, std::ostream& out) {
  out << name_of(report.by) << ",allocations,short_lived,growth_steps,copied_bytes\n";
  for (const Row& row : report.rows) {
    const ChurnUsage& churn = row.usage.churn;
    out << fmt::format("{},{},{}\n", csv_field(row.name), row.usage.allocations,
                       report.knows_churn ? fmt::format("{},{},{}", churn.short_lived, churn.growth_steps,
                                                        churn.copied_bytes)
                                          : ",,");
  }
}

void write_changes(const Report& report, const Comparison& comparison, std::ostream& out) {
  out << (comparison.is_of_holders ? "holder" : name_of(report.by)) << ",presence";
  for (const Measure& measure : measures) out << fmt::format(",{0}_before,{0}_after", measure.field);
  out << '\n';
  for (const Change& change : comparison.rows) {
    out << csv_field(change.name) << ',' << name_of(change.presence);
    for (const Measure& measure : measures) {
      out << fmt::format(",{},{}", change.before.*measure.member, change.after.*measure.member);
    }
    out << '\n';
  }
}

}  // namespace

void write_csv(const OutputJob& job, std::ostream& out) {
  if (job.comparison != nullptr) {
    write_changes(job.report, *job.comparison, out);
  } else if (job.report.view == View::spans) {
    write_spans(job.report, out);
  } else if (job.report.view == View::cpu) {
    write_cpu(job.report, out);
  } else if (job.report.view == View::holders) {
    write_holders(job.report, out);
  } else if (job.report.view == View::resident) {
    write_resident(job.report, out);
  } else if (job.report.view == View::churn) {
    write_churn(job.report, out);
  } else {
    write_timelines(job.report, out);
  }
}

}  // namespace memlog
