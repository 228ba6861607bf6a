// In a stripped program the largest tags are often offsets. The named function that they work for says more.
#pragma once

#include <vector>

#include "views/view.h"

namespace memlog {

class NamedCallers {
 public:
  /// A free adds nothing.
  [[gnu::always_inline]] void add(const BlockChange& change) {
    if (index_of(change.site) >= site_count_) [[unlikely]]
      grow(change.site);
    bytes_by_site_[index_of(change.site)] += change.allocated_bytes();
  }

  void add(const PastFact& fact);
  /// What came before counts only for rows that allocate nothing from now on.
  void open_window();

  /// Sets Row::named_caller and Row::shown_name in the report's rows.
  void fill(Attributor& attributor, GroupBy by, Report& report) const;

 private:
  void grow(SiteId site);
  void fill_shown_names(Attributor& attributor, GroupBy by, Report& report) const;

  size_t site_count_ = 0;
  std::vector<uint64_t> bytes_by_site_;
  std::vector<uint64_t> earlier_bytes_by_site_;
};

}  // namespace memlog
