// An offset tells a person nothing, so a row that is one is shown with its named caller.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

#include "attribute/attributor.h"

namespace memlog {

class ShownNames {
 public:
  /// `row` must outlive this object. The caller with the most weight is the one shown.
  void add(std::string_view row, NamedCaller caller, uint64_t weight);
  /// For the row that the site has by `by`. It does nothing if that row has a name.
  void add(Attributor& attributor, SiteId site, GroupBy by, uint64_t weight);

  /// For Row::shown_name: empty if no named caller of the row is known.
  [[nodiscard]] std::string of(std::string_view row) const;
  /// Sets it in Report::rows and Report::other_rows.
  void fill(Report& report) const;

 private:
  struct Share {
    uint64_t weight = 0;
    bool in_same_module = false;
  };
  struct Callers {
    uint64_t weight = 0;
    std::map<std::string_view, Share> named;
  };

  std::unordered_map<std::string_view, Callers> callers_by_row_;
};

}  // namespace memlog
