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
  MemoryKind kind = MemoryKind::heap;  ///< Of its blocks and its totals.
  bool shows_memory = true;            ///< Its rows are Report::rows.
  bool hears_blocks = false;
  bool hears_profile = false;  ///< Spans and CPU samples.
  /// It looks at the blocks that are never freed, so they get births and are followed past the window's end.
  bool needs_survivors = false;
  /// The tag filter is the view's own to apply, and leaves its blocks alone.
  bool applies_tags = false;
};

/// In the order of the enumerators.
std::span<const ViewKind> view_kinds();
const std::vector<std::string_view>& view_names();

const ViewKind& kind_of(View view);

inline std::string_view name_of(View view) { return kind_of(view).name; }
inline bool shows_memory(View view) { return kind_of(view).shows_memory; }

}  // namespace memlog
