// The terminal's alternate screen, as top uses it.
#pragma once

#include <chrono>
#include <string_view>

namespace memlog::cli {

/// Gives the terminal back as it was when it ends, and when a signal ends or suspends the process.
/// There may be only one at a time.
class FullScreen {
 public:
  explicit FullScreen(int descriptor);
  ~FullScreen();
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;

  /// Replaces what is shown with the lines of `text` that fit above `status`.
  void show(std::string_view text, std::string_view status) const;

  /// Waits, but not past a key press or a change of size. Returns whether the key was `q`.
  [[nodiscard]] bool wait_for_quit(std::chrono::milliseconds timeout) const;

 private:
  int descriptor_;
};

}  // namespace memlog::cli
