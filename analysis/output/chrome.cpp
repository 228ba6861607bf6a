// The Trace Event format, for Perfetto, chrome://tracing and DevTools. Spans are written as the replay ends
// them, so memory follows the depth of the spans and not their number.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <set>
#include <unordered_map>
#include <utility>

#include "base/certainty.h"
#include "base/escape.h"
#include "base/names.h"
#include "base/units.h"
#include "output/formats.h"
#include "output/wording.h"
#include "views/parts/filter.h"
#include "views/spans/tracker.h"
#include "views/table.h"

namespace memlog {
namespace {

/// Readers add `ts` and `dur` as doubles, and DevTools drops a span that thereby ends after its parent.
/// Eighths of a microsecond are exact in binary and whole in nanoseconds.
constexpr Duration tick{125};

Duration in_ticks(Duration time) { return time - time % tick; }

std::string microseconds(Duration time) {
  const int64_t ns = in_ticks(time).count();
  return fmt::format("{}.{:03}", ns / 1000, ns % 1000);
}

struct Track {
  uint32_t pid = 0;
  uint32_t tid = 0;

  auto operator<=>(const Track&) const = default;
};

/// One event. `name` is JSON already, as are `fields`, which each start with a comma.
std::string event_json(char phase, std::string_view category, std::string_view name, Track track,
                       Duration time, std::string_view fields) {
  return fmt::format(R"({{"ph":"{}","cat":"{}","name":{},"pid":{},"tid":{},"ts":{}{}}})", phase, category,
                     name, track.pid, track.tid, microseconds(time), fields);
}

/// The process ids that the trace shows. They are the real ones, except where two processes had the same:
/// in several logs, in containers, or after the ids wrapped around. The programs that one process execs
/// share.
class TracePids {
 public:
  explicit TracePids(const Catalog& catalog) : catalog_(catalog) {
    std::map<std::pair<uint32_t, uint32_t>, ProcessId> latest_with_pid;
    std::set<uint32_t> taken;
    for (const ProcessInfo& process : catalog.processes) {
      const auto [latest, is_first] = latest_with_pid.try_emplace({process.pid_namespace, process.pid});
      uint32_t pid = process.pid;
      if (!is_first && catalog.processes[latest->second].ended == Ending::exec) {
        pid = pids_[latest->second];
      } else if (!taken.insert(pid).second || pid == 0 || pid >= first_spare_pid) {
        pid = spare();
      }
      latest->second = pids_.add(pid);
    }
  }

  uint32_t spare() { return next_spare_++; }

  /// The track of the process's first thread.
  [[nodiscard]] Track track(ProcessId process) const { return {pids_[process], pids_[process]}; }

  [[nodiscard]] Track track(ThreadId thread) const {
    const ThreadInfo& info = catalog_.threads[thread];
    const Track first = track(info.process);
    return info.tid == catalog_.processes[info.process].pid ? first : Track{first.pid, info.tid};
  }

 private:
  static constexpr uint32_t first_spare_pid = 1U << 22;  // Linux's PID_MAX_LIMIT

  const Catalog& catalog_;
  Table<ProcessId, uint32_t> pids_;
  uint32_t next_spare_ = first_spare_pid;
};

class TraceWriter final : public SpanTracker, public Sequel {
 public:
  /// `memory` has the timelines.
  TraceWriter(const ViewContext& context, const Report& memory, std::ostream& out)
      : SpanTracker(context, true, [this](const SpanCall& call) { add_span(call); }),
        catalog_(context.catalog),
        memory_(memory),
        out_(out),
        pids_(catalog_) {
    out_ << R"({"displayTimeUnit":"ms","traceEvents":[)";
    write_names();
  }

  void on_mark(ThreadId thread, NameId name) override {
    // Chrome itself writes `I`, and DevTools knows no `i`.
    write(event_json('I', "mark", json_string(catalog_.names[name]), pids_.track(thread), now(),
                     R"(,"s":"p","args":{})"));
  }

  void on_recording(ProcessId process, bool on) override {
    if (!in_window()) return;
    write(event_json('I', "recording", on ? R"("recording resumed")" : R"("recording paused")",
                     pids_.track(process), now(), R"(,"s":"p","args":{})"));
  }

  /// Ends the trace with the spans still open and with the report's timelines.
  void finish() override {
    visit_open_calls(memory_, [this](const SpanCall& call) { add_span(call); });
    for (auto& [track, held] : held_) release(held);
    write_counters(memory_);
    out_ << "\n]}\n";
  }

 private:
  /// Of two spans with equal ends, readers take the first in the file for the outer, yet the inner ends
  /// first. So a track's spans are held until one with other ends comes, and then written in reverse.
  struct HeldSpans {
    std::pair<Duration, Duration> ends;
    std::vector<std::string> events;
  };

  void write(const std::string& event) { out_ << (std::exchange(is_empty_, false) ? "\n" : ",\n") << event; }

  void write_name(std::string_view kind, Track track, const std::string& name) {
    write(event_json('M', "__metadata", json_string(kind), track, {},
                     fmt::format(R"(,"args":{{"name":{}}})", json_string(name))));
  }

  void write_names() {
    std::map<Track, std::string> commands;
    for (size_t index = 0; index < catalog_.processes.size(); ++index) {
      const auto process = static_cast<ProcessId>(index);
      if (!context().filter.keeps_process(process)) continue;
      Process named;
      named.command = catalog_.processes[process].command;
      std::string& command = commands[pids_.track(process)];
      command += (command.empty() ? "" : " -> ") + command_line_of(named);
    }
    for (const auto& [track, command] : commands) write_name("process_name", track, command);

    std::map<Track, std::string> thread_names;
    for (size_t index = 0; index < catalog_.threads.size(); ++index) {
      const auto thread = static_cast<ThreadId>(index);
      if (context().filter.keeps_thread(thread))
        thread_names[pids_.track(thread)] = catalog_.threads[thread].name;
    }
    for (const auto& [track, name] : thread_names) write_name("thread_name", track, name);

    // The timelines are sums over the processes.
    counter_track_ = commands.size() == 1 ? commands.begin()->first : Track{pids_.spare(), 0};
    if (commands.size() != 1) write_name("process_name", counter_track_, "all processes");
  }

  void add_span(const SpanCall& call) {
    const auto [match, is_new] = matches_.try_emplace(call.node);
    if (is_new) match->second = matches_tags(call.node);
    if (!match->second) return;

    const Track track = call.thread ? pids_.track(*call.thread) : pids_.track(call.process);
    const std::pair ends(in_ticks(call.begin), in_ticks(call.begin + call.total.time));
    HeldSpans& held = held_[track];
    if (held.ends != ends) release(held);
    held.ends = ends;
    held.events.push_back(event_json(
        'X', call.thread ? "span" : "process", json_name(call.node), track, ends.first,
        fmt::format(R"(,"dur":{},"args":{})", microseconds(ends.second - ends.first), args_of(call))));
  }

  void release(HeldSpans& held) {
    for (; !held.events.empty(); held.events.pop_back()) write(held.events.back());
  }

  std::string args_of(const SpanCall& call) {
    std::string args = fmt::format(R"({{"allocations":{},"frees":{},"allocated_bytes":{})",
                                   std::llround(call.total.allocations), std::llround(call.total.frees),
                                   call.total.allocated_bytes);
    if (call.thread && catalog_.processes[call.process].counts_instructions) {
      args += fmt::format(R"(,"instructions":{})", call.total.instructions);
    }
    if (call.unfinished) args += R"(,"unfinished":true)";
    std::string_view separator = R"(,"children":{)";
    for (const auto& [node, child] : call.children) {
      args += fmt::format(R"({}{}:{{"calls":{},"total_ms":{}}})", std::exchange(separator, ","),
                          json_name(node), child.calls, to_milliseconds(child.time));
    }
    return args + (call.children.empty() ? "}" : "}}");
  }

  const std::string& json_name(SpanNode node) {
    const auto [entry, is_new] = json_names_.try_emplace(node);
    if (is_new) entry->second = json_string(tree().label(node));
    return entry->second;
  }

  void write_counters(const Report& report) {
    const std::string view(name_of(report.view));
    const Duration first_end = report.from + report.interval;
    write_counter(report, view, report.total.timeline, first_end);
    write_counter(report, view + " peak", report.total.step_peaks, report.from);
    for (const Row& row : report.rows) write_counter(report, view + ": " + row.name, row.timeline, first_end);
    write_rss(report, first_end);
  }

  /// A counter can't have gaps, so a second one says where the first means nothing.
  void write_rss(const Report& report, Duration first_end) {
    std::vector<uint64_t> sizes = report.rss_timeline;
    std::vector<uint64_t> unknown;
    for (const bool is_known : steps_with_rss(report)) {
      if (!is_known) sizes[unknown.size()] = 0;
      unknown.push_back(is_known ? 0 : 1);
    }
    if (report.peak_rss_bytes > 0) write_counter(report, "RSS", sizes, first_end);
    if (!report.rss_unknown.empty()) write_counter(report, "RSS unknown", unknown, first_end, "unknown");
  }

  /// A counter keeps its value until the next event, so only changes and the last step are written.
  void write_counter(const Report& report, const std::string& name, const std::vector<uint64_t>& steps,
                     Duration first_time, std::string_view unit = "bytes") {
    const std::string json = json_string(name);
    const auto write_value = [&](Duration time, uint64_t bytes) {
      write(event_json('C', "memory", json, counter_track_, std::min(time, report.to),
                       fmt::format(R"(,"args":{{"{}":{}}})", unit, bytes)));
    };
    if (report.from == Duration::zero() && first_time > report.from) write_value(report.from, 0);
    for (size_t step = 0; step < steps.size(); ++step) {
      if (step > 0 && step + 1 < steps.size() && steps[step] == steps[step - 1]) continue;
      write_value(first_time + report.interval * static_cast<int64_t>(step), steps[step]);
    }
  }

  const Catalog& catalog_;
  const Report& memory_;
  std::ostream& out_;
  TracePids pids_;
  Track counter_track_;
  bool is_empty_ = true;
  std::map<Track, HeldSpans> held_;
  std::unordered_map<SpanNode, bool> matches_;
  std::unordered_map<SpanNode, std::string> json_names_;
};

}  // namespace

std::vector<Question> ask_for_chrome(const Query& query) {
  std::vector<Question> questions{{.query = query, .most_replayed_events = 0}};
  if (!shows_timelines(query.view))
    questions.emplace_back(Question(questions.front())).query.view = View::heap;
  return questions;
}

std::unique_ptr<Sequel> transcribe_chrome(const OutputJob& job, const ViewContext& context,
                                          std::ostream& out) {
  return std::make_unique<TraceWriter>(context, job.answers.back()->report, out);
}

}  // namespace memlog
