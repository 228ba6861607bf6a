#include "output/html/page_data.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/certainty.h"
#include "base/names.h"
#include "base/shown_name.h"
#include "output/html/comparison_writer.h"
#include "output/html/questions.h"
#include "output/html/view_writer.h"
#include "output/text_width.h"
#include "output/wording.h"
#include "text/version.h"
#include "views/table.h"

namespace memlog::html {
namespace {

constexpr size_t max_listed_processes = 2000;
constexpr int max_command_columns = 400;

/// Views name different modules in what is one warning to a reader: `cause; what to do`.
std::string_view advice_of(std::string_view warning) { return warning.substr(warning.rfind(';') + 1); }

std::string command_line(const Process& process) {
  const std::string line = printable(command_line_of(process));
  const std::string_view start = start_of(line, max_command_columns);
  return start.size() == line.size() ? line : std::string(start) + "…";
}

class PageData {
 public:
  PageData(const OutputJob& job, std::ostream& out)
      : job_(job), json_(out), size_bytes_by_pid_(size_bytes_by_pid(job)) {}

  void write() {
    json_.object([&] {
      json_.field("version", text::version);
      json_.field("complete", job_.report.complete);
      json_.field("duration_ms", job_.report.duration);
      json_.field("duration_text", duration_text(job_.report));
      json_.field("still_running", job_.report.still_running);
      json_.field("ending", ending_of(job_.report));
      json_.field("folding_note", folding_note);
      json_.field("warnings", printable_all(job_.report.warnings));
      write_question();
      const std::vector<Subject> subjects = subjects_of(job_);
      json_.key("subjects").array([&] {
        for (const Subject& subject : subjects) json_.object([&] { write_subject(subject); });
      });
      write_processes(subjects.front().views.front().report->processes);
      write_findings(*subjects.front().views.front().report);
      write_verdicts();
      if (job_.comparison != nullptr) {
        json_.key("comparison").object([&] {
          json_.field("memory", memory_name(job_.query.view));
          write_comparison(json_, strings_, *job_.comparison, job_.verdicts);
        });
      }
      json_.field("strings", strings_.strings());
    });
  }

 private:
  static std::vector<std::string> printable_all(std::vector<std::string> texts) {
    for (std::string& text : texts) text = printable(text);
    return texts;
  }

  void write_question() {
    const Query& query = job_.query;
    json_.key("question").object([&] {
      json_.field("view", name_of(query.view));
      json_.field("by", noun_of(query.by));
      json_.field("sort", name_of(query.sort));
      json_.field("is_window", query.from.has_value() || query.to.has_value());
      json_.field("from_ms", job_.report.from);
      json_.field("to_ms", job_.report.to);
      json_.field("has_since", query.since.has_value());
      json_.field("tags", printable_all(query.tags));
      json_.field("processes", printable_all(query.processes));
      json_.field("threads", printable_all(query.threads));
    });
  }

  void write_findings(const Report& heap) {
    json_.key("findings").array([&] {
      for (const Finding& finding : heap.findings) {
        const auto row = std::ranges::find(heap.rows, finding.row, &Row::name);
        json_.object([&] {
          json_.field("kind", name_of(finding.kind));
          json_.field("row", printable(row != heap.rows.end() ? shown_name_of(*row) : finding.row));
          json_.field("text", printable(finding.text));
          json_.field("view", name_of(finding.view));
          json_.field("command", printable(command_for(finding, job_)));
          if (!finding.stretch) return;
          json_.field("from_ms", finding.stretch->from);
          json_.field("to_ms", finding.stretch->to);
        });
      }
    });
  }

  void write_verdicts() {
    json_.key("budgets").array([&] {
      for (const Verdict& verdict : job_.verdicts) {
        json_.object([&] {
          json_.field("budget", verdict.flag + ' ' + verdict.limit);
          json_.field("outcome", name_of(verdict.outcome()));
          json_.field("text", printable(!verdict.refusal.empty()    ? verdict.refusal
                                        : !verdict.breaches.empty() ? verdict.breaches.front()
                                                                    : "Judged: " + verdict.judged));
        });
      }
    });
  }

  void write_subject(const Subject& subject) {
    if (subject.pid) json_.field("pid", *subject.pid);
    std::vector<Subject::Shown> profiles;
    for (const Subject::Shown& shown : subject.views) {
      const View view = shown.report->view;
      if (shows_samples(view)) {
        profiles.push_back(shown);
      } else {
        json_.key(name_of(view));
        write_view(shown);
      }
    }
    if (profiles.empty()) return;
    json_.key("cpu").array([&] {
      for (const Subject::Shown& shown : profiles) write_view(shown);
    });
  }

  void write_view(const Subject::Shown& shown) {
    json_.object([&] {
      write_notes(*shown.report);
      ViewWriter(json_, strings_, *shown.report, shown.detail).write();
    });
  }

  /// The warnings that only this view has.
  void write_notes(const Report& report) {
    const std::vector<std::string>& known = job_.report.warnings;
    json_.key("notes").array([&] {
      for (const std::string& warning : report.warnings) {
        if (std::ranges::count(known, advice_of(warning), advice_of) == 0) json_.value(printable(warning));
      }
    });
  }

  [[nodiscard]] bool is_larger(uint32_t pid, uint32_t other_pid) const {
    return size_bytes_by_pid_.at(pid) > size_bytes_by_pid_.at(other_pid);
  }

  void write_processes(std::vector<Process> processes) {
    json_.field("process_count", count_pids(processes));
    json_.field("program_count", processes.size());
    json_.field("command", processes.empty() ? "" : command_line(processes.front()));
    json_.field("allocator", processes.empty() ? "" : printable(processes.front().allocator));
    std::stable_sort(processes.begin(), processes.end(),
                     [&](const Process& a, const Process& b) { return is_larger(a.pid, b.pid); });
    processes.resize(std::min(processes.size(), max_listed_processes));
    json_.key("processes").array([&] {
      for (const Process& process : processes) {
        json_.object([&] {
          json_.field("pid", process.pid);
          json_.field("pid_namespace", process.pid_namespace);
          json_.field("parent", process.parent);
          json_.field("command", strings_.index_of(command_line(process)));
          json_.field("ended", name_of(process.ended));
          json_.field("ending", ending_of(process, job_.report));
          json_.field("end_is_known", end_is_known(process));
          json_.field("start_ms", process.start);
          json_.field("end_ms", process.end);
          json_.field("allocations", process.allocations);
          json_.field("peak_bytes", process.peak_bytes);
        });
      }
    });
  }

  const OutputJob& job_;
  JsonWriter json_;
  StringTable strings_;
  std::map<uint32_t, uint64_t> size_bytes_by_pid_;
};

}  // namespace

void write_page_data(const OutputJob& job, std::ostream& out) { PageData(job, out).write(); }

}  // namespace memlog::html
