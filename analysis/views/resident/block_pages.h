// How a process's live blocks lie on its resident pages.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <vector>

#include "memlog/analysis/resident.h"
#include "views/resident/address_set.h"

namespace memlog {

/// Every block is added first, and then each may be measured.
class BlockPages {
 public:
  /// `page_bytes` is a power of two.
  BlockPages(const AddressSet& resident, uint64_t page_bytes)
      : resident_(resident), page_bytes_(page_bytes) {}

  void add(AddressSpan block);
  /// What no block covers of a page is split equally among the blocks on it.
  [[nodiscard]] ResidentUsage measure(AddressSpan block) const;

  /// The pages that hold a block, resident or not.
  [[nodiscard]] AddressSet held() const;
  [[nodiscard]] uint64_t pinned_bytes() const;

 private:
  /// One on which a block starts or ends.
  struct Page {
    uint32_t covered_bytes = 0;
    uint32_t blocks = 0;
    uint32_t first_offset = UINT32_MAX;  ///< The block there also gets what can't be split.
    bool is_resident = false;
  };

  /// Calls `visit(page, part)` for the block's first page and its last, and returns the pages between.
  template <class Visit>
  AddressSpan visit_ends(AddressSpan block, Visit visit) const;
  [[nodiscard]] uint64_t gap_bytes(const Page& page) const {
    return page.is_resident ? page_bytes_ - page.covered_bytes : 0;
  }

  const AddressSet& resident_;
  uint64_t page_bytes_;
  absl::flat_hash_map<uint64_t, Page> ends_;
  std::vector<AddressSpan> middles_;
};

}  // namespace memlog
