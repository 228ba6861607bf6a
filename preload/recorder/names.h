// Scope paths and pool tags, stored once for the process and never freed. Lookups take no lock.
#pragma once

#include <cstdint>
#include <string_view>

namespace memlog {

struct Name {
  const Name* next_in_bucket;
  const Name* parent;  ///< Null for a plain name.
  uint32_t index;      ///< Dense, from 1, so that zeroed memory is no other name.
  uint32_t hash;
  uint16_t depth;  ///< 1 for a plain name.
  uint16_t size;
  bool is_span;  ///< MEMLOG_SPANS matches its path or its last part.

  /// Whether the C string is its text.
  [[nodiscard]] bool is_spelled(const char* spelling) const {
    const char* own = text().data();
    size_t same = 0;
    while (same < size && own[same] == spelling[same]) ++same;
    return same == size && spelling[same] == '\0';
  }

  [[nodiscard]] std::string_view text() const { return {reinterpret_cast<const char*>(this + 1), size}; }
};

inline constexpr uint16_t max_scope_depth = 128;

/// The path `parent`/`text`. If that path already has a part called `text`, the path up to that part.
/// Null past the limits on depth and memory.
const Name* intern_name(const Name* parent, std::string_view text, std::string_view span_globs);

bool has_names();

}  // namespace memlog
