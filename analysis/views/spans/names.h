// What each span is called, and whether its process asked for it.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "symbols/symbolizer.h"

namespace memlog {

/// A scope and a function with the same text have different names, or a scope named after the function that
/// it is in would look like recursion.
enum class SpanName : uint32_t {};

class SpanNames {
 public:
  SpanNames(const Catalog& catalog, Symbolizer& symbolizer) : catalog_(catalog), symbolizer_(symbolizer) {}

  /// Nothing for a function that the process's MEMLOG_SPANS doesn't match.
  std::optional<SpanName> of_span(ProcessId process, SiteId site);
  /// The program and its process id: `sqlite3 (41)`.
  SpanName of_process(ProcessId process);

  [[nodiscard]] const std::string& text(SpanName name) const { return texts_[name]; }

 private:
  enum class Kind : uint8_t { scope, function, process };
  using NamesOfSites = std::unordered_map<SiteId, std::optional<SpanName>>;

  SpanName intern(Kind kind, const std::string& text);
  std::optional<SpanName> look_up(const Site& site, const std::string& globs);

  const Catalog& catalog_;
  Symbolizer& symbolizer_;
  Table<SpanName, std::string> texts_;
  std::map<std::pair<Kind, std::string>, SpanName> names_;
  // Processes with equal globs, which is usually all of them, share their answers.
  std::map<std::string, NamesOfSites> sites_by_globs_;
  std::vector<NamesOfSites*> sites_by_process_;
};

}  // namespace memlog
