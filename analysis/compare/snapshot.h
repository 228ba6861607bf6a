// One side of a comparison: what a log and a JSON report both can tell.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include <memory>
#include "compare/comparison.h"
#include "memlog/analysis/report.h"

namespace memlog {

inline constexpr int json_schema = 1;

struct Snapshot {
  struct Stack {
    Figures figures;
    std::vector<uint32_t> frames;                     ///< Innermost first.
    std::shared_ptr<const std::vector<Frame>> table;  ///< What those index.
  };
  struct Entry {
    std::string name;
    Figures figures;
    Figures error;  ///< One standard error, under sampling.
    std::string shown_name{};
    std::vector<Stack> stacks{};
  };

  std::string source;                        ///< Its path, for messages.
  std::vector<std::filesystem::path> files;  ///< The logs read, as a folder has several.
  View view = View::heap;
  GroupBy by = GroupBy::tag;
  TagEdition tag_edition = TagEdition::second;
  std::vector<std::string> selection;
  bool complete = true;
  bool lost_events = false;
  bool heap_untraced = false;
  Certainty certainty;
  uint64_t sample_bytes = 0;  ///< If the figures are estimates.
  std::string live_label{never_freed};
  std::vector<ModuleBuild> modules;
  bool has_reachability = false;  ///< Some snapshot has told who points at whom.
  uint64_t unreachable_bytes = 0;
  bool has_stacks = false;

  Entry total;
  std::vector<Entry> rows;
  std::optional<Entry> unlisted;  ///< The sum of any rows that are not known one by one.
};

/// `with_stacks` only if the report lists all of them.
Snapshot snapshot_of(const Report& report, const Query& query, bool with_stacks = false);

/// The query's window, filters and rules, as flags. Reports with different ones don't compare well.
std::vector<std::string> selection_of(const Query& query);

/// Reads a JSON report, or asks `query` of a log or a folder of logs. Throws Error.
Snapshot read_baseline(const std::filesystem::path& path, const Query& query, bool wants_stacks = false);

/// Both must have one view and grouping. Throws Error.
Comparison compare(const Snapshot& before, const Snapshot& after, SortBy sort, NoiseFloor noise);

}  // namespace memlog
