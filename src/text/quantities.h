// Sizes and times as people type them. The tracer uses this too, so it never allocates or reads the locale.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

namespace memlog::text {

constexpr char to_lower(char c) { return c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c; }

constexpr bool equal_ignoring_case(std::string_view a, std::string_view b) {
  if (a.size() != b.size()) return false;
  for (size_t i = 0; i < a.size(); ++i) {
    if (to_lower(a[i]) != to_lower(b[i])) return false;
  }
  return true;
}

constexpr std::string_view trimmed(std::string_view text) {
  const auto is_space = [](char c) { return c == ' ' || (c >= '\t' && c <= '\r'); };
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

struct Unit {
  std::string_view suffix;
  uint64_t factor;
};

/// A decimal number and one of `units`, rounded down. Empty if malformed or above 2^63 - 1.
constexpr std::optional<uint64_t> parse_quantity(std::string_view text, std::initializer_list<Unit> units) {
  constexpr uint64_t largest = INT64_MAX;
  text = trimmed(text);
  uint64_t whole = 0;
  double fraction = 0;
  double scale = 1;
  bool seen_point = false;
  bool seen_digit = false;
  for (; !text.empty(); text.remove_prefix(1)) {
    const char c = text.front();
    if (c == '.' && !seen_point) {
      seen_point = true;
      continue;
    }
    if (c < '0' || c > '9') break;
    seen_digit = true;
    if (!seen_point) {
      if (whole > largest / 10) return std::nullopt;
      whole = whole * 10 + static_cast<uint64_t>(c - '0');
    } else if (scale < 1e15) {
      fraction = fraction * 10 + (c - '0');
      scale *= 10;
    }
  }
  for (const Unit& unit : units) {
    if (!seen_digit || !equal_ignoring_case(trimmed(text), unit.suffix)) continue;
    if (whole > largest / unit.factor) return std::nullopt;
    const auto part = static_cast<uint64_t>(fraction * static_cast<double>(unit.factor) / scale);
    if (part > largest - whole * unit.factor) return std::nullopt;
    return whole * unit.factor + part;
  }
  return std::nullopt;
}

/// `4096`, `64k`, `64KB`, `64KiB`, `1.5G`: all powers of 1024.
constexpr std::optional<uint64_t> parse_size_bytes(std::string_view text) {
  constexpr uint64_t k = 1024;
  constexpr uint64_t m = k * k;
  constexpr uint64_t g = m * k;
  constexpr uint64_t t = g * k;
  return parse_quantity(text, {{"", 1},
                               {"b", 1},
                               {"k", k},
                               {"kb", k},
                               {"kib", k},
                               {"m", m},
                               {"mb", m},
                               {"mib", m},
                               {"g", g},
                               {"gb", g},
                               {"gib", g},
                               {"t", t},
                               {"tb", t},
                               {"tib", t}});
}

/// `500us`, `250ms`, `2s`, `1.5m`, `1h`. Only zero may go without a unit.
constexpr std::optional<uint64_t> parse_time_ns(std::string_view text) {
  constexpr uint64_t s = 1'000'000'000;
  if (trimmed(text) == "0") return 0;
  return parse_quantity(
      text,
      {{"ns", 1}, {"us", 1000}, {"ms", s / 1000}, {"s", s}, {"m", 60 * s}, {"min", 60 * s}, {"h", 3600 * s}});
}

}  // namespace memlog::text
