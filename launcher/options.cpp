#include "launcher/options.h"

#include <fmt/format.h>
#include <getopt.h>

#include <algorithm>
#include <charconv>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "format/layout.h"
#include "launcher/failure.h"
#include "text/quantities.h"
#include "text/snapshot_plan.h"
#include "text/version.h"

namespace memlog::launcher {
namespace {

/// The form of a setting's value. The tracer would complain and run on with its default; a mistyped flag is
/// refused before any time is lost.
struct Kind {
  const char* description;
  bool (*accepts)(std::string_view value);
};

bool is_count_up_to(std::string_view value, uint64_t largest) {
  uint64_t count = 0;
  const auto [end, problem] = std::from_chars(value.begin(), value.end(), count);
  return problem == std::errc{} && end == value.end() && count <= largest;
}

bool is_catchable_signal(std::string_view value) {
  if (text::equal_ignoring_case(value.substr(0, 3), "SIG")) value.remove_prefix(3);
  if (text::equal_ignoring_case(value.substr(0, 5), "RTMIN")) return true;
  for (int number = 1; number <= SIGRTMAX; ++number) {
    const char* name = sigabbrev_np(number);
    if (value == std::to_string(number) || (name != nullptr && text::equal_ignoring_case(value, name))) {
      return number != SIGKILL && number != SIGSTOP;
    }
  }
  return false;
}

/// Of --snapshot's list, `now` is for the launcher and the rest for the tracer.
std::string without_now(std::string_view list, bool* has_now = nullptr) {
  std::string rest;
  while (!list.empty()) {
    const std::string_view item = list.substr(0, list.find(','));
    list.remove_prefix(std::min(item.size() + 1, list.size()));
    if (!text::equal_ignoring_case(text::trimmed(item), "now")) {
      rest.append(rest.empty() ? "" : ",").append(item.empty() ? " " : item);
    } else if (has_now != nullptr) {
      *has_now = true;
    }
  }
  return rest;
}

using Value = std::string_view;
constexpr Kind any_text{"a value", [](Value v) { return !v.empty(); }};
constexpr Kind a_switch{"0 or 1", [](Value v) { return v == "0" || v == "1"; }};
constexpr Kind a_folding{"auto, 0 or 1",
                         [](Value v) { return a_switch.accepts(v) || text::equal_ignoring_case(v, "auto"); }};
constexpr Kind a_time{"a time such as 10ms or 2s", [](Value v) { return text::parse_time_ns(v) > 0U; }};
constexpr Kind a_size{"a size such as 512KiB or 2G",
                      [](Value v) { return text::parse_size_bytes(v).has_value(); }};
constexpr Kind a_bound{"a size of at least 256KiB, such as 200M",
                       [](Value v) { return text::parse_size_bytes(v) >= uint64_t{256} << 10; }};
constexpr Kind a_gap{"a size such as 512KiB, or off",
                     [](Value v) { return a_size.accepts(v) || text::equal_ignoring_case(v, "off"); }};
constexpr Kind a_depth{"a number from 0 to 1024",
                       [](Value v) { return is_count_up_to(v, format::max_stack_frames); }};
constexpr Kind a_rate{"a number from 0 to 10000", [](Value v) { return is_count_up_to(v, 10'000); }};
constexpr Kind a_pid{"a process id",
                     [](Value v) { return is_count_up_to(v, INT32_MAX) && !is_count_up_to(v, 0); }};
constexpr Kind a_signal{"a signal such as USR2", is_catchable_signal};
constexpr Kind a_plan{
    "exit, now, a signal such as USR1, a period such as 30s, manual or off, with commas between",
    [](Value v) {
      const std::string later = without_now(v);
      return later.empty() ? later != v : text::parse_snapshot_plan(later).has_value();
    }};

enum class Use : uint8_t {
  setting,
  snapshot,
  report,
  pid,
  duration,
  keep,
  allocator,
  no_report,
  help,
  help_all,
  version
};

struct Flag {
  Use use;
  const char* name;
  const char* value_name;  ///< Null for a flag that takes a value only after `=`, if at all.
  const char* help;
  const char* variable = nullptr;
  Kind kind = any_text;
  const char* implied_value = nullptr;
};

constexpr Flag flags[] = {
    {Use::pid, "pid", "PID", "Attach to this running process; Ctrl-C detaches", nullptr, a_pid},
    {Use::duration, "duration", "TIME", "With --pid, detach after this long", nullptr, a_time},
    {Use::setting, "file", "FILE", "The log (memory.log); %p is the pid, %h the host", "MEMLOG_FILE"},
    {Use::setting, "interval", "TIME", "Time between time marks (10ms)", "MEMLOG_INTERVAL", a_time},
    {Use::setting, "depth", "N", "Most frames kept per stack (128)", "MEMLOG_DEPTH", a_depth},
    {Use::setting, "fold", "auto|0|1", "Fold recursion in stacks (auto: if they are many)", "MEMLOG_FOLD",
     a_folding},
    {Use::setting, "max-size", "SIZE", "Stop recording at this size of the log", "MEMLOG_MAX_SIZE", a_size},
    {Use::keep, "keep", "SIZE", "Fold old events into sums, to stay within SIZE", nullptr, a_bound},
    {Use::setting, "children", "0|1", "Trace child processes too (1)", "MEMLOG_CHILDREN", a_switch},
    {Use::setting, "no-children", nullptr, "Trace the first process only", "MEMLOG_CHILDREN", {}, "0"},
    {Use::setting, "paused", nullptr, "Start paused", "MEMLOG_PAUSED", a_switch, "1"},
    {Use::setting, "signal", "SIGNAL", "Pause and resume on this signal, such as USR2", "MEMLOG_SIGNAL",
     a_signal},
    {Use::setting, "spans", "GLOBS", "Time the scopes that match; commas separate globs", "MEMLOG_SPANS"},
    {Use::setting, "cpu-hz", "N", "CPU samples per second of each thread's CPU time", "MEMLOG_CPU_HZ",
     a_rate},
    {Use::setting, "instructions", nullptr, "Count instructions in spans", "MEMLOG_INSTRUCTIONS", a_switch,
     "1"},
    {Use::setting, "sample", "SIZE", "Record one allocation per SIZE bytes on average", "MEMLOG_SAMPLE",
     a_gap},
    {Use::setting, "scripts", "0|1", "Record Python's and generated code's frames (1)", "MEMLOG_SCRIPTS",
     a_switch},
    {Use::snapshot, "snapshot", "WHEN", "Log who points at whom: exit, USR1, 30s; now with --pid",
     "MEMLOG_SNAPSHOT", a_plan},
    {Use::allocator, "allocator", "NAME", "Run on jemalloc, tcmalloc, mimalloc or a library"},
    {Use::report, "output", "FILE", "Write the report here; the extension picks its format"},
    {Use::report, "format", "FORMAT", "text, json, html, markdown, junit, ..."},
    {Use::report, "color", "WHEN", "auto, always or never"},
    {Use::report, "view", "VIEW", "heap, leaks, holders, resident, churn, mapped, ..."},
    {Use::report, "by", "KEY", "What a row is: tag, own, function, line, type, ..."},
    {Use::report, "sort", "KEY", "The rows' order: peak, allocated, count, live, ..."},
    {Use::report, "top", "N", "Rows shown (10); 0 shows all"},
    {Use::report, "stacks", nullptr, "List each row's heaviest stacks"},
    {Use::report, "rules", "FILE", "Tagging rules"},
    {Use::report, "rule", "LINE", "One tagging rule"},
    {Use::report, "suppressions", "FILE", "`leak:` lines, as for LeakSanitizer"},
    {Use::report, "sysroot", "DIR", "Where a container's or a chroot's files are"},
    {Use::report, "from", "TIME|MARK", "Start the window here; also peak, 50% or -10s"},
    {Use::report, "to", "TIME|MARK", "End the window here"},
    {Use::report, "since", "TIME|MARK", "Only the blocks allocated from here on"},
    {Use::report, "at", "NAME|TIME", "The snapshot shown (each process's last)"},
    {Use::report, "tag", "GLOB", "Only these tags"},
    {Use::report, "process", "PID|GLOB", "Only these processes"},
    {Use::report, "thread", "ID|GLOB", "Only these threads"},
    {Use::report, "baseline", "FILE", "Show what changed since this log or JSON report"},
    {Use::report, "max-growth", "P%", "Exit 1 if any row grew by more since the baseline"},
    {Use::report, "noise-bytes", "SIZE", "Growth in sizes that is only noise (16KiB)"},
    {Use::report, "noise-count", "N", "Growth in counts that is only noise (100)"},
    {Use::report, "max-peak", "SIZE", "Exit 1 if the peak is higher"},
    {Use::report, "max-leaked", "SIZE", "Exit 1 if more was never freed"},
    {Use::report, "max-unreachable", "SIZE", "Exit 1 if more is lost; takes a snapshot at exit"},
    {Use::report, "strict", nullptr, "Exit 2 unless the run was measured whole (always on)", nullptr, {}},
    {Use::no_report, "no-report", nullptr, "Only record"},
    {Use::help, "help", nullptr, "Print the common uses"},
    {Use::help_all, "help-all", nullptr, "Print this help"},
    {Use::version, "version", nullptr, "Print the version"},
};

constexpr char usage[] = R"(Usage: memlog [OPTIONS] [--] COMMAND [ARGUMENT...]
       memlog [OPTIONS] --pid PID

Traces the command's heap, prints a report on stderr, and exits as the command
did. The log stays, for memlog-report to answer further questions.
)";

constexpr char common_uses[] = R"(
  memlog ./prog input.txt               findings, and what held the peak
  memlog -o report.html make -j2        a page about a whole process tree
  memlog --view leaks ./prog            what is lost?
  memlog --view holders ./prog          who holds the rest?
  memlog --view resident ./prog         why is RSS larger than the heap?
  memlog --view churn ./prog            what is allocated needlessly often?
  memlog --pid 4242 --duration 1m       what grows in a running service?
  memlog --keep 200M ./server           record for weeks, within that size
  memlog --sample 512KiB ./server       cheap enough to leave on
  memlog --max-peak 200M ./tests        does it keep to its budget?
  memlog --baseline base.json --max-growth 10% -o memory.md ./bench

--help-all lists every option.
)";

constexpr char help_end[] =
    "\nA SIZE is like 64k or 1.5GiB, in powers of 1024. A TIME is like 250ms or 2s.\n";

/// `-o` and `-h` are short for these.
bool has_letter(const Flag& flag) { return flag.name == std::string_view("output") || flag.use == Use::help; }

std::string help_text() {
  std::string text = fmt::format("{}\nTracing:\n", usage);
  for (const Flag& flag : flags) {
    if (flag.use == Use::report && (&flag - 1)->use != Use::report)
      text += "\nReporting, as in memlog-report:\n";
    if (flag.use == Use::help) text += '\n';
    const std::string spelling =
        fmt::format("{}--{} {}", has_letter(flag) ? fmt::format("-{}, ", flag.name[0]) : "", flag.name,
                    flag.value_name != nullptr ? flag.value_name : "");
    text += fmt::format("  {:<23}{}\n", spelling, flag.help);
  }
  return text + help_end;
}

[[noreturn]] void reject(const std::string& problem) {
  throw Failure(Status::wrong_usage, problem + " (see memlog --help)");
}

void apply(const Flag& flag, const char* value, Options& options) {
  if (value != nullptr && flag.kind.accepts == nullptr) reject(fmt::format("--{} takes no value", flag.name));
  if (value != nullptr && !flag.kind.accepts(text::trimmed(value))) {
    reject(fmt::format("--{} takes {}, not '{}'", flag.name, flag.kind.description, value));
  }
  switch (flag.use) {
    case Use::setting: options.settings[flag.variable] = value != nullptr ? value : flag.implied_value; break;
    case Use::snapshot:
      if (const std::string later = without_now(value, &options.snapshot_now); !later.empty())
        options.settings[flag.variable] = later;
      break;
    case Use::report:
      options.report_flags.push_back(value != nullptr ? fmt::format("--{}={}", flag.name, value)
                                                      : fmt::format("--{}", flag.name));
      break;
    case Use::pid: options.pid = std::stoi(value); break;
    case Use::duration:
      options.duration = std::chrono::nanoseconds(
          std::min<uint64_t>(text::parse_time_ns(text::trimmed(value)).value_or(0), INT64_MAX / 2));
      break;
    case Use::keep: options.keep_bytes = text::parse_size_bytes(text::trimmed(value)).value_or(0); break;
    case Use::allocator: options.allocator = value != nullptr ? value : ""; break;
    case Use::no_report: options.report = false; break;
    case Use::help: options.answer = fmt::format("{}{}", usage, common_uses); break;
    case Use::help_all: options.answer = help_text(); break;
    case Use::version: options.answer = fmt::format("memlog {}\n", text::version); break;
  }
}

bool shows_snapshot(std::string_view flag) {
  const auto is = [&](std::string_view spelling) { return text::equal_ignoring_case(flag, spelling); };
  return is("--view=leaks") || is("--view=holders") || is("--view=resident") || is("--format=heapsnapshot") ||
         flag.starts_with("--max-unreachable=") || flag.starts_with("--at=") ||
         (flag.starts_with("--output=") && flag.ends_with(".heapsnapshot"));
}

/// Adds one to those that the flag or the variable asks for, unless that says `off`.
void imply_snapshot_at_exit(Options& options) {
  constexpr char variable[] = "MEMLOG_SNAPSHOT";
  const char* inherited = std::getenv(variable);
  std::string& list =
      options.settings.try_emplace(variable, inherited != nullptr ? inherited : "").first->second;
  const std::optional<text::SnapshotPlan> plan = text::parse_snapshot_plan(list);
  if (!plan && !list.empty())
    say(fmt::format("{}={} is ignored: it takes {}", variable, list, text::snapshot_plan_form));
  if (!plan) list = "exit";
  if (plan && plan->is_wanted && !plan->at_exit) list += ",exit";
}

/// What getopt_long returns for a flag: its letter, or a number above all letters.
int code_of(const Flag& flag) {
  return has_letter(flag) ? flag.name[0] : 256 + static_cast<int>(&flag - flags);
}

}  // namespace

Options parse_options(std::span<char*> argv) {
  std::vector<option> known;
  for (const Flag& flag : flags) {
    known.push_back({flag.name, flag.value_name != nullptr ? required_argument : optional_argument, nullptr,
                     code_of(flag)});
  }
  known.push_back({});

  Options options;
  const int count = static_cast<int>(argv.size());
  for (int word = optind, code = 0;
       (code = getopt_long(count, argv.data(), "+:o:h", known.data(), nullptr)) != -1; word = optind) {
    if (code == '?') reject(fmt::format("unknown option {}", argv[word]));
    if (code == ':') reject(fmt::format("{} needs a value", argv[word]));
    for (const Flag& flag : flags) {
      if (code_of(flag) == code) apply(flag, optarg, options);
    }
  }
  options.command.assign(argv.begin() + std::min(optind, count), argv.end());
  if (!options.answer.empty()) return options;
  if (options.pid != 0 && !options.command.empty()) reject("give either a command or --pid, not both");
  if (options.pid != 0 && !options.allocator.empty()) reject("--allocator can't change a running process");
  if (options.pid == 0 && options.duration) reject("--duration needs --pid");
  if (options.pid == 0 && options.snapshot_now) reject("--snapshot now needs --pid");
  if (options.pid == 0 && options.command.empty()) reject("no command to trace; try: memlog ./prog");
  if (!options.report && !options.report_flags.empty()) {
    reject(options.report_flags.front() + " makes no sense with --no-report");
  }
  if (std::ranges::any_of(options.report_flags, shows_snapshot)) imply_snapshot_at_exit(options);
  return options;
}

}  // namespace memlog::launcher
