// Each pair of a site and a thread gets a small number, so that a live block needs to remember only that,
// and the filters and the row are worked out once for all its blocks.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "replay/selection.h"

namespace memlog {

struct BlockOrigin {
  SiteId site = SiteId::unknown;
  ThreadId thread{};
  RowId row{};
  bool kept = false;  ///< By the filters.
};

class Origins {
 public:
  /// Without `with_rows` every row is 0, and no symbol is looked up unless a filter needs it.
  Origins(Selection& selection, View source, bool with_rows);

  uint32_t id_of(SiteId site, ThreadId thread) {
    const uint64_t key = index_of(thread) << 32 | index_of(site);
    const Recent& recent = recent_[slot_of(key)];
    if (recent.key == key) [[likely]]
      return recent.id;
    return look_up(key);
  }

  const BlockOrigin& operator[](uint32_t id) const { return origins_[id]; }

 private:
  struct Recent {
    uint64_t key = UINT64_MAX;
    uint32_t id = 0;
  };

  /// Site ids are dense, so one thread's never collide; each thread starts at another place.
  [[nodiscard]] size_t slot_of(uint64_t key) const { return (key + (key >> 32) * 0x9e37'79b1) & slot_mask_; }
  uint32_t look_up(uint64_t key);

  Selection& selection_;
  View source_;
  bool with_rows_;
  std::vector<BlockOrigin> origins_;
  std::unordered_map<uint64_t, uint32_t> ids_;
  std::vector<Recent> recent_;
  size_t slot_mask_;
};

}  // namespace memlog
