// The names that a runtime gives its generated code, in perf's format: lines of `START SIZE NAME`.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "model/catalog.h"

namespace memlog {

class PerfMap {
 public:
  /// The text that follows what it has. A line counts once it is whole, and a malformed one is passed over.
  void append(std::string_view text);
  [[nodiscard]] uint64_t size_bytes() const { return size_bytes_; }

  /// The name that the address had when the map was `then_bytes` long. Failing that its first, since a map
  /// may be written late, or all at once at the exit. Null if it has none; otherwise valid for the map's
  /// life.
  [[nodiscard]] const std::string* name_at(uint64_t address, uint64_t then_bytes) const;

 private:
  friend class Handover;

  struct Entry {
    uint64_t size_bytes;
    uint64_t offset;  ///< Of its line.
    std::string name;
  };

  void add(std::string_view line, uint64_t offset);

  std::multimap<uint64_t, Entry> entries_;  ///< By start.
  uint64_t largest_bytes_ = 0;
  uint64_t size_bytes_ = 0;
  uint64_t line_offset_ = 0;
  std::string line_;
};

/// A frame of a script, or of generated code.
struct ScriptSymbol {
  std::string module;  ///< Its file or assembly, or a word in brackets.
  Symbol symbol;
};

/// Takes apart the names that V8, HotSpot and .NET write. Any other is left whole, as `generated`.
ScriptSymbol parse_perf_name(std::string_view name);

}  // namespace memlog
