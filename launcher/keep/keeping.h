// When to fold a log of bounded size, and how much of it.
#pragma once

#include <chrono>
#include <string>

#include "keep/log_space.h"
#include "launcher/keep/held_modules.h"

namespace memlog::launcher {

class Keeping {
 public:
  /// Throws Error.
  Keeping(const std::string& path, uint64_t keep_bytes);

  /// Does what is due, and returns how long that will do. What fails is said, and tried again later.
  std::chrono::milliseconds tend();
  /// Leaves the log within its size, and with the names that it needs.
  void finish();

  /// Whether any process may still add to a log that someone can read.
  [[nodiscard]] bool goes_on() const { return !space_.is_deleted() && log_.has_writer(); }

 private:
  using Clock = std::chrono::steady_clock;

  /// The most that the chunks other than the checkpoint's may take.
  [[nodiscard]] uint64_t most_detail_bytes() const;
  void fold(uint64_t detail_bytes, bool names_all);
  void look_at_modules();
  void say_if_behind();
  template <class Work>
  void attempt(Work work);

  uint64_t keep_bytes_;
  InputFile log_;
  keep::LogSpace space_;
  HeldModules modules_;
  uint64_t written_meanwhile_bytes_ = UINT64_MAX;  ///< During the latest folds.
  uint64_t least_due_bytes_ = 0;                   ///< Some of what the last fold left can't be folded.
  uint64_t told_bytes_ = 0;
  std::string told_failure_;
  Clock::time_point next_attempt_{};
  Clock::time_point next_look_{};
  Clock::duration look_period_ = std::chrono::milliseconds(10);
};

}  // namespace memlog::launcher
