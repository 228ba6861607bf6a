// Shows on a terminal's stderr that a slow report is under way.
#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace memlog::cli {

/// Silent for its first second, and always when stderr is no terminal. It has a thread of its own because
/// resolving names takes time between the passes' reports of progress.
class Progress {
 public:
  Progress();
  ~Progress() { stop(); }
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;

  void set_fraction_read(double fraction) { fraction_read_ = fraction; }

  /// Erases the line.
  void stop();

 private:
  void draw_until_stopped();

  std::atomic<double> fraction_read_ = 0;
  std::mutex mutex_;
  std::condition_variable stop_signal_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace memlog::cli
