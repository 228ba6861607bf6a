// In a stripped program the largest tags are often offsets. The named function that they work for says more.
#pragma once

#include <vector>

#include "replay/listener.h"
#include "replay/selection.h"

namespace memlog {

class NamedCallers {
 public:
  [[gnu::always_inline]] void add(const Block& block) {
    if (index_of(block.site) >= site_count_) [[unlikely]]
      grow(block.site);
    bytes_by_site_[index_of(block.site)] += block.bytes;
  }

  /// Sets Row::named_caller in the report's rows.
  void fill(Selection& selection, Report& report) const;

 private:
  void grow(SiteId site);

  size_t site_count_ = 0;
  std::vector<uint64_t> bytes_by_site_;
};

}  // namespace memlog
