// memlog-report: asks the analysis library one question and writes the answer.
#include <fcntl.h>
#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <new>

#include "base/escape.h"
#include "base/huge_pages.h"
#include "cli/destination.h"
#include "cli/follow.h"
#include "cli/gate.h"
#include "cli/options.h"
#include "cli/progress.h"
#include "output/production.h"
#include "output/wording.h"

namespace memlog::cli {
namespace {

enum ExitStatus : uint8_t { exit_report = 0, exit_over_budget = 1, exit_error = 2 };

void say(std::string_view message) {
  std::fputs(fmt::format("memlog-report: {}\n", printable(message)).c_str(), stderr);
}

/// Else the next file opened would take a closed one's place. Writing to these still fails.
void hold_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

void say_warnings(const OutputJob& job) {
  for (const std::string& warning : warnings_and_notes(job.report)) say("warning: " + warning);
  if (job.comparison == nullptr) return;
  for (const std::string& warning : job.comparison->warnings) say("warning: " + warning);
}

/// Someone who packs a part of a run to send it on must hear that the file holds all of it.
void warn_of_unused_filters(const Options& options) {
  const Query& query = options.query;
  const bool selects = query.from || query.to || query.since || !query.tags.empty() ||
                       !query.processes.empty() || !query.threads.empty();
  if (selects && std::holds_alternative<Format::Converter>(options.format->writer)) {
    say("warning: a packed log holds the whole run; give the window and the filters when you report on it");
  }
}

ExitStatus report(Options options) {
  refuse_to_overwrite(options.output, options.inputs());
  Destination destination(options.output);
  if (options.format->binary && destination.is_terminal()) {
    throw Error(
        fmt::format("--format {} is binary: name a file with -o, or redirect stdout", options.format->name));
  }
  std::optional<Progress> progress(std::in_place);
  Gate gate(options);
  refuse_to_overwrite(options.output, gate.files_read());
  if (options.follow) {
    progress.reset();
    follow(options, gate, destination);
    progress.emplace();
  }
  LogSet logs(options.logs);
  refuse_to_overwrite(options.output, logs.outline().files);
  logs.on_progress([&](double fraction) { progress->set_fraction_read(fraction); });
  Production production(*options.format, options.query, logs);
  gate.ask(production.inquiry());
  OutputJob job = production.answer();
  const Report& answer = job.report;
  const auto comparison = gate.compare_with_baseline(answer);
  job.comparison = comparison ? &*comparison : nullptr;
  job.terminal = options.terminal_for(destination.descriptor());
  job.verdicts = gate.judge(job);
  job.logs = options.logs;

  // The text report has the warnings in it, but missing data must be heard of even if that is piped away.
  const bool is_text = options.format->name == "text";
  const bool repeat_warnings = !is_text || (!answer.complete && !destination.is_also_stderr());
  if (destination.is_terminal()) progress->stop();
  production.write(job, destination.stream());
  destination.commit();
  progress->stop();
  if (repeat_warnings) say_warnings(job);
  warn_of_unused_filters(options);
  // This format has no place for a comment.
  if (options.format->name == "folded" && has_folded_stacks(answer)) say(std::string(folding_note));

  for (const Verdict& verdict : job.verdicts) {
    if (!verdict.refusal.empty()) throw Error(verdict.refusal);
  }
  for (const std::string& warning : gate.warnings()) say("warning: " + warning);
  for (const Verdict& verdict : job.verdicts) std::ranges::for_each(verdict.breaches, say);
  return worst_of(job.verdicts) == Verdict::Outcome::kept ? exit_report : exit_over_budget;
}

/// Page faults take up to a tenth of a short report, and glibc asks for huge pages only if its environment
/// says so. This grows its heap once, and asks for them itself.
void start_heap_in_huge_pages() {
  if (rlimit limit{}; getrlimit(RLIMIT_AS, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return;
  constexpr int size_bytes = 30 << 20;
  mallopt(M_MMAP_THRESHOLD, size_bytes + (1 << 20));
  mallopt(M_TRIM_THRESHOLD, 2 * size_bytes);
  std::vector<char> room;
  room.reserve(size_bytes);
  ask_for_huge_pages(room.data(), size_bytes);
  // Larger arrays would leave holes in the heap.
  mallopt(M_MMAP_THRESHOLD, 4 << 20);
}

ExitStatus run(int argc, const char* const* argv) {
  start_heap_in_huge_pages();
  hold_standard_descriptors();
  // A file-size limit then fails the write, as a full disk does.
  std::signal(SIGXFSZ, SIG_IGN);
  const Options options = parse_options(argc, argv);
  if (options.answer.empty()) return report(options);
  Destination destination(std::nullopt);
  destination.stream() << options.answer;
  destination.commit();
  return exit_report;
}

}  // namespace
}  // namespace memlog::cli

int main(int argc, char** argv) {
  try {
    return memlog::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("memlog-report: out of memory; a smaller --top or a longer --interval needs less\n", stderr);
  } catch (const std::exception& error) {
    memlog::cli::say(error.what());
  }
  return memlog::cli::exit_error;
}
