#include "cli/progress.h"

#include <fmt/format.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <system_error>

#include "output/output.h"

namespace memlog::cli {

using namespace std::chrono_literals;

Progress::Progress() {
  if (isatty(STDERR_FILENO) == 0) return;
  try {
    thread_ = std::thread([this] { draw_until_stopped(); });
  } catch (const std::system_error&) {
    return;  // The report matters more than its progress.
  }
}

void Progress::stop() {
  if (!thread_.joinable()) return;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  stop_signal_.notify_one();
  thread_.join();
}

void Progress::draw_until_stopped() {
  const auto start = std::chrono::steady_clock::now();
  // A line that wrapped could not be erased.
  const int width = std::min(40, detect_terminal(STDERR_FILENO).columns - 1);
  const auto draw = [&](const std::string& line) {
    std::fprintf(stderr, "\r%-*.*s\r", width, width, line.c_str());
  };
  bool drawn = false;
  std::unique_lock lock(mutex_);
  while (!stop_signal_.wait_for(lock, drawn ? 200ms : 1000ms, [&] { return stopping_; })) {
    const auto seconds = (std::chrono::steady_clock::now() - start) / 1s;
    const auto percent = static_cast<int>(100 * fraction_read_);
    draw(percent < 100 ? fmt::format("reading the log: {}% ({} s)", percent, seconds)
                       : fmt::format("making the report ({} s)", seconds));
    drawn = true;
  }
  if (drawn) draw("");
}

}  // namespace memlog::cli
