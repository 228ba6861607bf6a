// The line of text that each of memlog's own formats starts with: a fixed prefix, then the version.
#pragma once

#include <charconv>
#include <string>
#include <string_view>

#include "read/input_file.h"

namespace memlog {

/// True also of a file that is cut off within the prefix.
inline bool could_have_banner(std::string_view start, std::string_view prefix) {
  return !start.empty() && prefix.starts_with(start.substr(0, prefix.size()));
}

/// 0 if there is none.
inline uint64_t version_in(std::string_view start, std::string_view prefix) {
  uint64_t version = 0;
  if (start.starts_with(prefix))
    std::from_chars(start.data() + prefix.size(), start.data() + start.size(), version);
  return version;
}

inline void refuse_if_newer(const InputFile& file, uint64_t version, uint64_t known_version) {
  if (version <= known_version) return;
  fail_on(file.path(), "its format version, " + std::to_string(version) +
                           ", is newer than this memlog reads (" + std::to_string(known_version) +
                           "): upgrade memlog");
}

}  // namespace memlog
