// Where a pass stands with respect to the query's `from` and `to`.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "memlog/analysis/query.h"

namespace memlog {

/// A pass meets the peak as it would a mark of this name.
inline constexpr char peak_moment[] = "peak";

/// By time it is [from, to). By name it opens at the first such mark, and closes at the first after it opens.
class Window {
 public:
  /// Throws Error if the two ends are times in the wrong order.
  Window(const std::optional<Moment>& from, std::optional<Moment> to);

  [[nodiscard]] bool is_ahead() const { return phase_ == Phase::ahead; }
  [[nodiscard]] bool is_open() const { return phase_ == Phase::open; }
  [[nodiscard]] bool is_closed() const { return phase_ == Phase::closed; }

  /// The time of the window's next end, if the clock's reaching `now` passes it.
  [[nodiscard]] std::optional<Duration> end_passed_by(Duration now) const;
  /// Whether this mark is the window's next end.
  bool ends_at_mark(const std::string& name, Duration now);
  /// Opens the window, or closes it if it is open.
  void pass_end() { phase_ = is_ahead() ? Phase::open : Phase::closed; }

  /// Why the window doesn't fit a run that ends here, if it doesn't.
  [[nodiscard]] std::optional<std::string> complaint(Duration duration) const;

 private:
  enum class Phase : uint8_t { ahead, open, closed };

  [[nodiscard]] const Moment* next_end() const;
  [[nodiscard]] std::string missing_mark(const std::string& name) const;

  Moment from_;
  std::optional<Moment> to_;
  Phase phase_ = Phase::ahead;
  bool reversed_ = false;
  std::vector<std::string> first_marks_;
};

}  // namespace memlog
