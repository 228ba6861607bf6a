// The table of views. To add one, give it a folder, an enumerator of View, and a row in table.cpp.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "replay/block.h"
#include "views/question.h"

namespace memlog {

struct ViewKind {
  View view;
  std::string_view name;  ///< As flags and reports spell it.
  MakeBuilder make_builder;
  std::string_view memory_name = "heap";  ///< What its figures are of, to a person.
  std::string_view unit = "block";        ///< What it counts.
  MemoryKind kind = MemoryKind::heap;     ///< Of its blocks and its totals.
  bool shows_memory = true;               ///< Its rows are Report::rows.
  bool hears_blocks = false;
  bool hears_profile = false;  ///< Spans and CPU samples.
  /// It looks at the blocks that are never freed, so they get births and are followed past the window's end.
  bool needs_survivors = false;
  /// The tag filter is the view's own to apply, and leaves its blocks alone.
  bool applies_tags = false;
  /// Its rows are of the moment of a snapshot, and so have no peaks and no timelines.
  bool shows_snapshot = false;
  bool hears_churn = false;
};

/// In the order of the enumerators.
std::span<const ViewKind> view_kinds();
const std::vector<std::string_view>& view_names();

const ViewKind& kind_of(View view);

inline std::string_view name_of(View view) { return kind_of(view).name; }
inline bool shows_memory(View view) { return kind_of(view).shows_memory; }
/// Its rows are of blocks that were never freed, and so have ages and no peaks.
inline bool shows_survivors(View view) { return kind_of(view).needs_survivors; }
inline bool shows_snapshot(View view) { return kind_of(view).shows_snapshot; }
/// Its rows are Report::rows, and have timelines.
inline bool shows_timelines(View view) { return shows_memory(view) && !shows_snapshot(view); }
/// Which snapshot is shown matters to it.
inline bool reads_snapshots(View view) { return shows_survivors(view) || shows_snapshot(view); }
/// Its rows follow from allocations and frees as they happen.
inline bool shows_events(View view) { return shows_timelines(view) && !shows_survivors(view); }
/// Its rows are Report::cpu.
inline bool shows_samples(View view) { return !shows_memory(view) && !kind_of(view).hears_blocks; }

}  // namespace memlog
