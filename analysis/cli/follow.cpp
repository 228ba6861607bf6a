#include "cli/follow.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <sstream>
#include <thread>

#include "aggregate/follower.h"
#include "base/escape.h"
#include "cli/full_screen.h"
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
  LiveView(const std::vector<fs::path>& logs, Query question)
      : query(std::move(question)), analysis(logs), follower(analysis.workspace(), query) {}

  Query query;
  Analysis analysis;
  Follower follower;
  Report report;
};

class LiveReport {
 public:
  LiveReport(const Options& options, const Gate& gate) : options_(options), gate_(gate) {}

  /// Returns whether the run goes on.
  bool refresh() {
    if (auto files = files_in_folders(options_.logs);
        !main_ || files != files_ || is_from_nit(main_->report)) {
      files_ = std::move(files);
      main_.emplace(options_.logs, options_.query);
      pools_.reset();
    }
    main_->report = main_->follower.refresh();
    if (options_.query.view == View::heap && main_->report.has_pools) {
      Query query = options_.query;
      query.view = View::pools;
      if (!pools_) pools_.emplace(options_.logs, query);
      pools_->report = pools_->follower.refresh();
    }
    // Nit's logs don't tell whether their program still runs.
    const auto& files = main_->analysis.workspace().logs().outline().files;
    return main_->report.still_running ||
           (is_from_nit(main_->report) && std::ranges::any_of(files, was_just_written));
  }

  std::string text(const Terminal& terminal) {
    const auto comparison = gate_.compare_with_baseline(main_->report);
    std::ostringstream out;
    write_text({main_->analysis, options_.query, main_->report, comparison ? &*comparison : nullptr, terminal,
                pools_ ? &pools_->report : nullptr},
               out);
    return out.str();
  }

 private:
  const Options& options_;
  const Gate& gate_;
  std::vector<fs::path> files_;
  std::optional<LiveView> main_;
  std::optional<LiveView> pools_;
};

bool can_move_cursor(const Destination& destination) {
  const char* kind = std::getenv("TERM");
  return destination.is_terminal() && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

void follow(const Options& options, const Gate& gate, Destination& destination) {
  std::ranges::for_each(options.logs, wait_for);
  const bool shows_text = options.format->write == write_text && !options.output;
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
