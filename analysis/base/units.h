// Sizes, counts and times as people read them. None of these reads the locale.
// page/format.js spells them in the same way, and the page's tests compare the two.
#pragma once

#include <cstdint>
#include <string>

#include "memlog/analysis/query.h"

namespace memlog {

/// Three significant digits, in powers of 1024: `512 B`, `1.50 KiB`, `23.4 MiB`.
std::string format_bytes(uint64_t bytes);

/// `+1.50 KiB`, `-12 B`, `0 B`.
std::string format_signed_bytes(int64_t bytes);

/// Every digit: `1,234,567`.
std::string format_count(uint64_t count);

/// Every digit below 100,000, then three: `99,999`, `123 k`, `1.23 M`.
std::string format_short_count(uint64_t count);

/// `1 block`, `1,024 blocks`. Without `plural`, an `s` is added.
std::string format_count_of(uint64_t count, const std::string& singular, const std::string& plural = "");

/// `850 ns`, `12.5 us`, `410 ms`, `2.31 s`, `4m 05s`, `2h 10m`.
std::string format_duration(Duration duration);

/// `42%`, `3.5%`, `<0.1%`. Only all of `whole` is `100%`, and only nothing is `0%`.
std::string format_share(double part, double whole);

constexpr double to_milliseconds(Duration duration) { return static_cast<double>(duration.count()) / 1e6; }

}  // namespace memlog
