// Reads /proc/self/maps without allocating.
#pragma once

#include <algorithm>

#include "os/system_call.h"
#include "os/text.h"

namespace memlog::os {

struct Mapping {
  uintptr_t start = 0;
  uintptr_t end = 0;
  std::string_view name;     ///< A path, something like [vvar], or empty.
  bool is_reserved = false;  ///< Private, and neither to be read, written nor run.
  bool is_readable = false;
  bool is_writable = false;
  bool is_executable = false;
  bool is_shared = false;
};

/// The first mapping that is `wanted`, with its name left in `buffer`. All zero if there is none.
template <class Wanted>
Mapping find_mapping(Path& buffer, Wanted wanted, const char* path = "/proc/self/maps") {
  const int maps = open(path, O_RDONLY);
  if (maps < 0) return {};
  std::string_view rest;
  for (long size = 1; size > 0;) {
    std::memmove(buffer.data(), rest.data(), rest.size());
    size = call(SYS_read, maps, buffer.data() + rest.size(), Path::capacity - rest.size());
    rest = {buffer.data(), rest.size() + static_cast<size_t>(std::max(size, 0L))};
    for (size_t end = rest.find('\n'); end != std::string_view::npos; end = rest.find('\n')) {
      std::string_view line(rest.data(), end);
      rest.remove_prefix(end + 1);
      Mapping mapping{take_number(line, 16), take_number(line, 16), {}};
      mapping.is_reserved = line.starts_with("---p");
      if (line.size() >= 4) {
        mapping.is_readable = line[0] == 'r';
        mapping.is_writable = line[1] == 'w';
        mapping.is_executable = line[2] == 'x';
        mapping.is_shared = line[3] == 's';
      }
      line.remove_prefix(std::min(line.find_first_of("/["), line.size()));
      mapping.name = line;
      if (!wanted(mapping)) continue;
      close(maps);
      std::memmove(buffer.data(), line.data(), line.size());
      mapping.name = buffer.resize(line.size()).view();
      return mapping;
    }
  }
  close(maps);
  return {};
}

}  // namespace memlog::os
