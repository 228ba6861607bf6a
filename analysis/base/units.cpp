#include "base/units.h"

#include <fmt/format.h>

#include <array>
#include <cmath>

namespace memlog {
namespace {

/// Halves round up, as they do in page/format.js. Left to itself, fmt would round them to even.
std::string fixed(double value, int decimals) {
  const double scale = decimals == 2 ? 100 : decimals == 1 ? 10 : 1;
  return fmt::format("{:.{}f}", std::round(value * scale) / scale, decimals);
}

/// The thresholds are where rounding would add a digit.
std::string three_digits(double value) { return fixed(value, value < 9.995 ? 2 : value < 99.95 ? 1 : 0); }

template <size_t Count>
std::string scaled(double value, double base, const std::array<const char*, Count>& units) {
  size_t unit = 0;
  value /= base;
  for (; value >= 999.5 && unit + 1 < Count; ++unit) value /= base;
  return three_digits(value) + ' ' + units[unit];
}

}  // namespace

std::string format_bytes(uint64_t bytes) {
  if (bytes < 1024) return fmt::format("{} B", bytes);
  return scaled(static_cast<double>(bytes), 1024, std::array{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"});
}

std::string format_signed_bytes(int64_t bytes) {
  if (bytes < 0) return '-' + format_bytes(0 - static_cast<uint64_t>(bytes));
  return (bytes > 0 ? "+" : "") + format_bytes(static_cast<uint64_t>(bytes));
}

std::string format_count(uint64_t count) {
  std::string digits = std::to_string(count);
  for (size_t end = digits.size(); end > 3; end -= 3) digits.insert(end - 3, 1, ',');
  return digits;
}

std::string format_short_count(uint64_t count) {
  if (count < 100'000) return format_count(count);
  return scaled(static_cast<double>(count), 1000, std::array{"k", "M", "G", "T", "P", "E"});
}

std::string format_count_of(uint64_t count, const std::string& singular, const std::string& plural) {
  return format_count(count) + ' ' + (count == 1 ? singular : plural.empty() ? singular + 's' : plural);
}

std::string format_duration(Duration duration) {
  const auto ns = static_cast<double>(duration.count());
  if (ns == 0) return "0 ms";
  if (ns < 1000) return fmt::format("{} ns", duration.count());
  if (ns < 99.95e9) return scaled(ns, 1000, std::array{"us", "ms", "s"});
  const auto seconds = static_cast<int64_t>(ns / 1e9);
  if (seconds < 3600) return fmt::format("{}m {:02}s", seconds / 60, seconds % 60);
  return fmt::format("{}h {:02}m", seconds / 3600, seconds / 60 % 60);
}

std::string format_share(double part, double whole) {
  if (part <= 0 || whole <= 0) return "0%";
  const double percent = 100 * part / whole;
  if (percent < 0.1) return "<0.1%";
  if (part < whole && percent >= 99.5) return ">99%";
  return fixed(percent, percent < 9.95 ? 1 : 0) + '%';
}

}  // namespace memlog
