// What a log may claim, beyond the limits in format/layout.h. docs/log-format.md lists them all.
#pragma once

#include <fmt/format.h>

#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>

namespace memlog::limits {

/// Of one block or mapping: 256 TiB.
inline constexpr uint64_t max_size_bytes = uint64_t{1} << 48;
/// Ten years.
inline constexpr uint64_t max_time_ns = uint64_t{3653} * 24 * 3600 * 1'000'000'000;
inline constexpr size_t max_line_bytes = size_t{64} << 10;
/// A longer scope path is cut, as deep nesting would otherwise cost the square of its depth.
inline constexpr size_t max_scope_path_bytes = 4096;
/// Of all distinct names together.
inline constexpr size_t max_names_bytes = size_t{128} << 20;
/// Of each kind: stack nodes, locations, sites, names, modules, threads and processes.
inline constexpr size_t max_table_entries = 50'000'000;
/// In a packed log: a symbol, a path or a warning.
inline constexpr size_t max_packed_text_bytes = size_t{16} << 20;
/// In a packed log: a command's arguments, or the inlined functions at one address.
inline constexpr size_t max_packed_list_entries = 65'536;

/// Input that is past a limit. The message continues "FILE: ".
class Exceeded : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

inline Exceeded too_many(const char* what) {
  return Exceeded(fmt::format("more than the limit of {} {}", max_table_entries, what));
}
inline Exceeded too_large() { return Exceeded("a size is past the limit of 256 TiB"); }
inline Exceeded too_late() { return Exceeded("a time is past the limit of 10 years"); }
inline Exceeded too_deep() { return Exceeded("a stack is deeper than the limit of 1024 frames"); }

}  // namespace memlog::limits
