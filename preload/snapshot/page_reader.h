// Reads the pages that the program may have written, and never faults or makes another one resident.
#pragma once

#include <cstdint>
#include <span>

#include "arch/interrupted.h"
#include "snapshot/layout.h"

namespace memlog::snapshot {

class PageReader {
 public:
  /// With `only_changed`, pages that the process still shares with its parent are left out.
  explicit PageReader(bool only_changed);
  ~PageReader();
  PageReader(const PageReader&) = delete;
  PageReader& operator=(const PageReader&) = delete;

  /// The next such words of the region at or after `place`, which then says where they are. They are valid
  /// until the next call, and empty at the region's end.
  arch::Words next(const Region& region, uintptr_t& place);

 private:
  static constexpr size_t most_pages = 4096;
  /// It stays in the processor's cache between the copy and the search.
  static constexpr size_t copy_bytes = 128 << 10;

  bool is_wanted(const Region& region, uintptr_t page);
  void look_up(const Region& region, uintptr_t first_page);
  arch::Words copy(uintptr_t start, uintptr_t end);

  uintptr_t page_bytes_;
  bool only_changed_;
  bool trusts_mincore_ = false;
  int page_map_ = -1;
  int copy_file_ = -1;
  const uintptr_t* copied_ = nullptr;
  const Region* known_region_ = nullptr;
  uintptr_t first_known_page_ = 0;
  size_t known_pages_ = 0;
  uint8_t wanted_[most_pages] = {};
};

}  // namespace memlog::snapshot
