// One fold of a log of bounded size: from its checkpoint and its oldest chunks to a new checkpoint.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <set>
#include "model/catalog.h"
#include "read/input_file.h"

namespace memlog::keep {

struct FoldPlan {
  uint64_t keep_bytes = 0;    ///< The timeline and the ended processes get a part of this.
  uint64_t detail_bytes = 0;  ///< The latest chunks that stay.
  /// Whether the checkpoint is to name the frames of those too, as their files may not last.
  bool names_all = false;
  /// The paths of the modules whose files are gone. It names their variables too, for snapshots.
  std::set<std::string> replaced{};
};

/// The new checkpoint's contents. Nothing if the log can't be folded now: a snapshot is never folded in part.
/// The log isn't changed. Throws Error.
std::optional<std::string> fold(const InputFile& log, const FoldPlan& plan);

struct ModuleInUse {
  Module module;
  bool has_unnamed_frames = false;  ///< The checkpoint doesn't name them.
};

/// Every module that the log speaks of so far. Throws Error.
std::vector<ModuleInUse> modules_in(const InputFile& log);

}  // namespace memlog::keep
