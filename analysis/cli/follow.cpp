#include "cli/follow.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "base/escape.h"
#include "cli/full_screen.h"
#include "output/production.h"
#include "output/wording.h"

namespace memlog::cli {
namespace {

namespace fs = std::filesystem;
using namespace std::chrono_literals;

constexpr std::chrono::milliseconds refresh_period = 1s;
constexpr std::chrono::milliseconds look_period = 100ms;

/// A path that can't be examined counts as there, so that opening it gives the reason.
bool has_appeared(const fs::path& log) {
  std::error_code problem;
  const bool is_empty = fs::is_empty(log, problem);
  return problem ? problem != std::errc::no_such_file_or_directory : !is_empty;
}

void wait_for(const fs::path& log) {
  if (has_appeared(log)) return;
  std::fputs(fmt::format("memlog-report: waiting for {}\n", printable(log.string())).c_str(), stderr);
  while (!has_appeared(log)) std::this_thread::sleep_for(look_period);
}

/// With %p in MEMLOG_FILE, a folder gains a log with each new process.
std::vector<fs::path> files_in_folders(const std::vector<fs::path>& logs) {
  std::vector<fs::path> files;
  for (const fs::path& log : logs) {
    std::error_code is_no_folder;
    for (const auto& entry : fs::directory_iterator(log, is_no_folder)) files.push_back(entry.path());
  }
  std::ranges::sort(files);
  return files;
}

bool was_just_written(const fs::path& file) {
  constexpr auto longest_silence = 3s;
  std::error_code is_gone;
  const auto written = fs::last_write_time(file, is_gone);
  return !is_gone && std::chrono::abs(fs::file_time_type::clock::now() - written) < longest_silence;
}

struct LiveView {
  LiveView(const std::vector<fs::path>& paths, const Query& query)
      : logs(paths), production(format_named("text"), query, logs, true) {}

  LogSet logs;
  Production production;
  std::optional<OutputJob> job;
};

class LiveReport {
 public:
  LiveReport(const Options& options, const Gate& gate) : options_(options), gate_(gate) {}

  /// Returns whether the run goes on.
  bool refresh() {
    if (auto files = files_in_folders(options_.logs);
        !view_ || files != files_ || is_from_nit(view_->job->report) || view_->logs.is_outdated()) {
      files_ = std::move(files);
      view_.emplace(options_.logs, options_.query);
    }
    const Report& report = view_->job.emplace(view_->production.refresh()).report;
    view_->logs.let_go();
    // Nit's logs don't tell whether their program still runs.
    return report.still_running ||
           (is_from_nit(report) && std::ranges::any_of(view_->logs.outline().files, was_just_written));
  }

  std::string text(const Terminal& terminal) {
    OutputJob job = *view_->job;
    const auto comparison = gate_.compare_with_baseline(job.report);
    job.comparison = comparison ? &*comparison : nullptr;
    job.terminal = terminal;
    job.logs = options_.logs;
    std::ostringstream out;
    write_text(job, out);
    return out.str();
  }

 private:
  const Options& options_;
  const Gate& gate_;
  std::vector<fs::path> files_;
  std::optional<LiveView> view_;
};

bool can_move_cursor(const Destination& destination) {
  const char* kind = std::getenv("TERM");
  return destination.is_terminal() && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

void follow(const Options& options, const Gate& gate, Destination& destination) {
  std::ranges::for_each(options.logs, wait_for);
  const bool shows_text = options.format->name == "text" && !options.output;
  LiveReport live(options, gate);
  std::optional<FullScreen> screen;
  while (live.refresh()) {
    const Terminal terminal = options.terminal_for(destination.descriptor());
    if (shows_text && can_move_cursor(destination)) {
      if (!screen) screen.emplace(destination.descriptor());
      screen->show(live.text(terminal), "following; q stops");
      if (screen->wait_for_quit(refresh_period)) return;
      continue;
    }
    if (shows_text) destination.stream() << live.text(terminal) << '\n' << std::flush;
    std::this_thread::sleep_for(refresh_period);
  }
}

}  // namespace memlog::cli
