#include "query/window.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "memlog/analysis/error.h"

namespace memlog {
namespace {

constexpr size_t marks_suggested = 10;

std::string describe(const Moment& moment) {
  if (const auto* name = std::get_if<std::string>(&moment))
    return *name == peak_moment ? "the peak" : fmt::format("the mark '{}'", *name);
  return fmt::format("{:.10g} ms",
                     std::chrono::duration<double, std::milli>(std::get<Duration>(moment)).count());
}

std::string wrong_order(const Moment& from, const Moment& to) {
  return fmt::format("the window is empty: its end, {}, doesn't come after its start, {}", describe(to),
                     describe(from));
}

}  // namespace

Window::Window(const std::optional<Moment>& from, std::optional<Moment> to)
    : from_(from.value_or(Duration{})), to_(std::move(to)) {
  if (auto* start = std::get_if<Duration>(&from_)) {
    *start = std::max(*start, Duration{});
    const Duration* end = to_ ? std::get_if<Duration>(&*to_) : nullptr;
    if (end != nullptr && *end <= *start) throw Error(wrong_order(from_, *end));
  }
}

const Moment* Window::next_end() const {
  if (is_ahead()) return &from_;
  return is_open() && to_ ? &*to_ : nullptr;
}

std::optional<Duration> Window::end_passed_by(Duration now) const {
  const Duration* time = std::get_if<Duration>(next_end());
  if (time == nullptr || *time > now) return std::nullopt;
  return *time;
}

bool Window::ends_at_mark(const std::string& name, Duration now) {
  if (first_marks_.size() <= marks_suggested && std::ranges::count(first_marks_, name) == 0) {
    first_marks_.push_back(name);
  }
  const std::string* wanted = std::get_if<std::string>(next_end());
  const bool is_end = wanted != nullptr && *wanted == name;
  if (is_ahead() && to_) {
    const auto* to_time = std::get_if<Duration>(&*to_);
    reversed_ |= to_time != nullptr ? is_end && *to_time <= now : std::get<std::string>(*to_) == name;
  }
  return is_end;
}

std::string Window::missing_mark(const std::string& name) const {
  if (!name.empty() && name.find_first_not_of("0123456789.") == std::string::npos) {
    return fmt::format("no mark is named '{0}', and a time needs its unit, as in {0}ms or {0}s", name);
  }
  if (first_marks_.empty()) return fmt::format("no mark is named '{}': the run has no marks", name);
  const size_t shown = std::min(first_marks_.size(), marks_suggested);
  return fmt::format("no mark is named '{}': the run has '{}'{}", name,
                     fmt::join(first_marks_.data(), first_marks_.data() + shown, "', '"),
                     shown < first_marks_.size() ? " and more" : "");
}

std::optional<std::string> Window::complaint(Duration duration) const {
  if (is_ahead()) {
    if (const auto* name = std::get_if<std::string>(&from_)) return missing_mark(*name);
    return fmt::format("the window starts at {}, after the run's end at {}", describe(from_),
                       describe(duration));
  }
  if (!to_) return std::nullopt;
  const auto* name = std::get_if<std::string>(&*to_);
  if (name != nullptr && is_closed()) return std::nullopt;
  if (reversed_) return wrong_order(from_, *to_);
  if (name != nullptr) return missing_mark(*name);
  return std::nullopt;
}

}  // namespace memlog
