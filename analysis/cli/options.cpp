#include "cli/options.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <charconv>

#include "base/names.h"
#include "cli/destination.h"
#include "symbols/root.h"
#include "text/quantities.h"
#include "text/version.h"
#include "views/table.h"

namespace memlog::cli {
namespace {

constexpr size_t default_stacks = 3;

constexpr char description[] =
    "Reports on logs of libmemlog.so: which part of a program held how much memory,\n"
    "and when.\n";

constexpr char brief_help[] = R"(Usage: memlog-report [OPTIONS] [LOG...]

Reports on a log of memlog or libmemlog.so, by default memory.log. Examples:

  memlog-report                        findings, and what held the peak
  memlog-report --stacks --tag 'parse*'                    from where?
  memlog-report -o report.html         a page; also .json, .md, .xml and more
  memlog-report --from 50% --sort growth                   what grew?
  memlog-report --since ready --view leaks                 what stayed?
  memlog-report --view leaks           what is lost, or never freed?
  memlog-report --view holders         who holds the rest?
  memlog-report --view resident        why is RSS larger than the heap?
  memlog-report --view churn           what is allocated needlessly often?
  memlog-report --by own               rows by my code; or line, type, thread
  memlog-report --baseline old.json --max-growth 10%       did it regress?
  memlog-report --follow               what is it doing now?

Exit status: 0 for a report, 1 for a broken budget, 2 for an error.
--help-all lists every option.
)";

constexpr char footer[] = R"(A SIZE is like 4096, 64k or 1.5GiB, in powers of 1024. A TIME is like 250ms, 2s
or 1.5m. Filters, rules and suppressions may be repeated.

Exit status: 0 for a report, 1 for a broken budget, 2 for wrong usage or
unreadable input.)";

[[noreturn]] void reject(std::string_view flag, std::string_view value, std::string_view accepted) {
  throw Error(fmt::format("{} takes {}, not '{}'", flag, accepted, value));
}

template <class Names>
size_t index_among(const Names& names, std::string_view flag, std::string value) {
  std::ranges::replace(value, '_', '-');
  for (size_t i = 0; i < names.size(); ++i) {
    if (text::equal_ignoring_case(names[i], text::trimmed(value))) return i;
  }
  reject(flag, value, fmt::format("one of {}", fmt::join(names, ", ")));
}

uint64_t parse_count(std::string_view flag, std::string_view value) {
  const std::string_view digits = text::trimmed(value);
  uint64_t count = 0;
  const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), count);
  if (problem != std::errc{} || end != digits.end()) reject(flag, value, "a whole number, 0 or more");
  return count;
}

uint64_t parse_size(std::string_view flag, std::string_view value) {
  const auto bytes = text::parse_size_bytes(value);
  if (!bytes) reject(flag, value, "a size such as 4096, 64k or 1.5GiB");
  return *bytes;
}

Duration parse_interval(std::string_view flag, std::string_view value) {
  const uint64_t ns = text::parse_time_ns(value).value_or(0);
  if (ns == 0) reject(flag, value, "a time above zero, with its unit, such as 250ms, 2s or 1.5m");
  return Duration(ns);
}

Moment parse_moment(std::string_view /*flag*/, const std::string& value) {
  if (const auto ns = text::parse_time_ns(value)) return Duration(*ns);
  return value;
}

double parse_percent(std::string_view flag, std::string_view value) {
  constexpr uint64_t parts = 1'000'000;
  const auto percent = text::parse_quantity(value, {{"", parts}, {"%", parts}});
  if (!percent) reject(flag, value, "a percentage such as 10%");
  return static_cast<double>(*percent) / parts;
}

std::filesystem::path parse_path(std::string_view flag, const std::string& value) {
  if (value.empty()) reject(flag, value, "a file's name");
  return value;
}

std::string parse_text(std::string_view /*flag*/, const std::string& value) { return value; }

std::vector<std::string_view> format_names() {
  std::vector<std::string_view> names;
  for (const Format& format : formats()) names.push_back(format.name);
  return names;
}

/// Breaks a flag's help into lines that fit beside the flag on 80 columns.
std::string wrapped(const std::string& help) {
  constexpr size_t width = 52;
  std::string lines = help;
  for (size_t start = 0; lines.size() - start > width;) {
    start = lines.rfind(' ', start + width);
    lines[start++] = '\n';
  }
  return lines;
}

class Parser {
 public:
  Parser() {
    app_.get_formatter()->column_width(27);
    app_.footer(footer);
    app_.set_help_flag("-h,--help", "Print the common uses");
    app_.set_help_all_flag("--help-all", "Print this help");
    app_.set_version_flag("--version", fmt::format("memlog-report {}", text::version), "Print the version");
    app_.add_option("LOG", logs_,
                    wrapped("A log, memlog's or Nit's, or a folder of logs (default memory.log). "
                            "Several make one report"))
        ->type_name("");
    add_output_flags();
    add_question_flags();
    add_filter_flags();
    add_budget_flags();
  }

  Options parse(int argc, const char* const* argv) {
    try {
      app_.parse(argc, argv);
      finish();
    } catch (const CLI::CallForHelp&) {
      options_.answer = brief_help;
    } catch (const CLI::CallForAllHelp&) {
      options_.answer = app_.help();
    } catch (const CLI::CallForVersion&) {
      options_.answer = app_.version() + '\n';
    } catch (const CLI::ParseError& error) {
      throw Error(fmt::format("{} (see --help)", error.what()));
    }
    return options_;
  }

 private:
  using Handler = std::function<void(std::string_view flag, const std::string& value)>;

  /// Each use of the flag takes exactly one value, so that a LOG may follow it.
  void add(const std::string& flag, const char* value_name, const std::string& help, const Handler& handle) {
    const auto handle_all = [=](const CLI::results_t& values) {
      for (const std::string& value : values) handle(flag.substr(0, flag.find(',')), value);
      return true;
    };
    app_.add_option(flag, handle_all, wrapped(help))
        ->option_text(value_name)
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeAll)
        ->group(group_);
  }

  static Handler set(auto& target, auto parse) {
    return [&target, parse](std::string_view flag, const std::string& value) { target = parse(flag, value); };
  }

  static Handler append(auto& list, auto parse) {
    return [&list, parse](std::string_view flag, const std::string& value) {
      list.push_back(parse(flag, value));
    };
  }

  template <class Enum>
  void add_choice(const char* flag, const char* value_name, const char* help, const auto& names,
                  Enum& target) {
    add(flag, value_name,
        fmt::format("{}: {} (default), {}", help, names[0], fmt::join(names.begin() + 1, names.end(), ", ")),
        [&](std::string_view name, const std::string& value) {
          target = static_cast<Enum>(index_among(names, name, value));
        });
  }

  void add_output_flags() {
    group_ = "Output";
    add("--format", "FORMAT", fmt::to_string(fmt::join(format_names(), ", ")),
        set(options_.format, [](std::string_view flag, const std::string& value) {
          return &formats()[index_among(format_names(), flag, value)];
        }));
    add("-o,--output", "FILE", "Write here, not to stdout. Without --format, the extension picks the format",
        set(options_.output, parse_path));
    add("--color", "WHEN", "auto (default: on a terminal, unless NO_COLOR is set), always, never",
        set(options_.colour, [](std::string_view flag, const std::string& value) {
          const size_t when = index_among(std::array{"auto", "always", "never"}, flag, value);
          return when == 0 ? std::nullopt : std::optional(when == 1);
        }));
    app_.add_flag("--follow", options_.follow, "Redraw the report until the run ends")->group(group_);
  }

  void add_question_flags() {
    Query& query = options_.query;
    group_ = "Question";
    add_choice("--view", "VIEW", "What to show", view_names(), query.view);
    add_choice("--by", "KEY", "What a row is", group_names, query.by);
    add_choice("--sort", "KEY", "The rows' order", sort_names, query.sort);
    add("--top", "N", "Rows shown (default 10); the rest are summed as `other`. 0 shows all",
        set(query.top, parse_count));
    add("--interval", "TIME", "The timeline's step", set(query.interval, parse_interval));
    app_.add_flag("--stacks", stacks_,
                  wrapped("List each row's heaviest stacks, with file and line. --stacks=N lists N"))
        ->multi_option_policy(CLI::MultiOptionPolicy::TakeLast)
        ->group(group_);
    add("--rules", "FILE", "Tagging rules, a `TAG = GLOB` on each line",
        append(query.rule_files, parse_path));
    add("--rule", "LINE", "One tagging rule", append(query.rule_lines, parse_text));
    add("--suppressions", "FILE", "`leak:` lines, as for LeakSanitizer",
        append(query.suppression_files, parse_path));
    add("--sysroot", "DIR", "Where the traced machine's or container's files are",
        set(query.sysroot, [](std::string_view flag, const std::string& value) {
          if (value.empty()) reject(flag, value, "a folder");
          check_sysroot(value);
          return value;
        }));
  }

  void add_filter_flags() {
    Query& query = options_.query;
    group_ = "Filters";
    add("--from", "TIME|MARK",
        "Start the window here: also peak, a share such as 50%, or a time before the end such as -10s",
        set(query.from, parse_moment));
    add("--to", "TIME|MARK", "End the window here", set(query.to, parse_moment));
    add("--since", "TIME|MARK", "Only the blocks allocated from here on", set(query.since, parse_moment));
    add("--at", "NAME|TIME",
        "The snapshot shown: by name, by number, or the nearest to a time (default: each process's last)",
        set(query.at, [](std::string_view flag, const std::string& value) {
          if (value.empty()) reject(flag, value, "a snapshot's name or number, or a time");
          return parse_moment(flag, value);
        }));
    add("--tag", "GLOB", "Only these tags", append(query.tags, parse_text));
    add("--process", "PID|GLOB", "Only these processes", append(query.processes, parse_text));
    add("--thread", "ID|GLOB", "Only these threads", append(query.threads, parse_text));
  }

  void add_budget_flags() {
    group_ = "Comparison and budgets";
    add("--baseline", "FILE", "Show what changed since this log or JSON report",
        set(options_.baseline, parse_path));
    add("--max-growth", "P%",
        "Exit 1 if the peak, bytes or count of the total or of any row grew by more, and by more than the "
        "noise",
        set(options_.max_growth_percent, parse_percent));
    add("--noise-bytes", "SIZE", fmt::format("The noise in sizes (default {}KiB)", NoiseFloor{}.bytes >> 10),
        set(options_.noise.bytes, parse_size));
    add("--noise-count", "N", fmt::format("The noise in counts (default {})", NoiseFloor{}.allocations),
        set(options_.noise.allocations, parse_count));
    add("--max-peak", "SIZE", "Exit 1 if the peak is higher", set(options_.max_peak_bytes, parse_size));
    add("--max-leaked", "SIZE", "Exit 1 if more was never freed, suppressions aside",
        set(options_.max_leaked_bytes, parse_size));
    add("--max-unreachable", "SIZE", "Exit 1 if more is lost at the last snapshot, suppressions aside",
        set(options_.max_unreachable_bytes, parse_size));
    app_.add_flag("--strict", options_.strict,
                  wrapped("A budget exits 2 if a process was untraced, killed or crashed, or a filter "
                          "matched nothing"))
        ->group(group_);
  }

  void choose_format() {
    if (options_.output == "-") options_.output.reset();
    if (options_.output) refuse_to_overwrite(options_.output, options_.inputs());
    if (options_.format != nullptr) return;
    if (options_.output) options_.format = format_of_file(*options_.output);
    if (options_.format != nullptr) return;
    if (options_.output && options_.output->has_extension()) {
      throw Error(fmt::format("{}: no format has this extension; add --format with one of {}",
                              options_.output->string(), fmt::join(format_names(), ", ")));
    }
    options_.format = &formats().front();
  }

  void finish() {
    for (const std::string& log : logs_) options_.logs.push_back(parse_path("LOG", log));
    if (logs_.empty()) options_.logs.emplace_back("memory.log");
    choose_format();

    Query& query = options_.query;
    // CLI11 gives a flag without a value the value "true".
    if (!stacks_.empty())
      query.stacks_per_row = stacks_ == "true" ? default_stacks : parse_count("--stacks", stacks_);
    const std::string_view format = options_.format->name;
    const bool is_for_people =
        format == "text" || format == "html" || format == "markdown" || format == "junit";
    // A person who asks whether something is lost wants to see what.
    if (options_.max_unreachable_bytes && app_.count("--view") == 0 && !options_.baseline && is_for_people)
      query.view = View::leaks;
    if (query.view == View::holders && app_.count("--sort") == 0) query.sort = SortBy::live;
    if (query.view == View::churn && app_.count("--sort") == 0) query.sort = SortBy::churn;
    if (query.sort == SortBy::churn && query.view != View::churn)
      throw Error("--sort churn needs --view churn");
    if (kind_of(query.view).needs_survivors) {
      if (app_.count("--sort") == 0) query.sort = SortBy::live;
      if (stacks_.empty()) query.stacks_per_row = 1;
    }
    query.may_lead_with_own = is_for_people && app_.count("--by") == 0 && !options_.baseline;
    if (options_.max_growth_percent && !options_.baseline) {
      throw Error("--max-growth needs --baseline, an earlier log or JSON report to compare with");
    }
    if (options_.baseline && !shows_memory(query.view)) {
      throw Error(
          fmt::format("--baseline compares memory, so it can't go with --view {}", name_of(query.view)));
    }
  }

  CLI::App app_{description, "memlog-report"};
  std::string group_;
  Options options_;
  std::vector<std::string> logs_;
  std::string stacks_;
};

}  // namespace

std::vector<std::filesystem::path> Options::inputs() const {
  std::vector<std::filesystem::path> paths = logs;
  paths.insert(paths.end(), query.rule_files.begin(), query.rule_files.end());
  paths.insert(paths.end(), query.suppression_files.begin(), query.suppression_files.end());
  if (baseline) paths.push_back(*baseline);
  return paths;
}

Terminal Options::terminal_for(int descriptor) const {
  Terminal terminal = detect_terminal(descriptor);
  terminal.colour = colour.value_or(terminal.colour);
  return terminal;
}

Options parse_options(int argc, const char* const* argv) { return Parser().parse(argc, argv); }

}  // namespace memlog::cli
