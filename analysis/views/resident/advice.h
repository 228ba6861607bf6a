// What would lower a process's RSS.
#pragma once

#include <vector>

#include "views/parts/shown_names.h"
#include "views/resident/process_split.h"

namespace memlog {

/// What the log says of a process besides its snapshot. Nothing is filtered or cut to a window.
struct HeapHistory {
  uint64_t peak_bytes = 0;
  std::vector<SizeClass> sizes;  ///< Of the whole run's allocations.
};

/// `history` is null if the query hides a part of it. The advice that rests on it is then left out.
std::vector<ResidentAdvice> advise(const ProcessSplit& split, const std::string& allocator,
                                   const RowIndex& rows, const ShownNames& names, const HeapHistory* history);

}  // namespace memlog
