// The findings that allocations and frees alone can give: what keeps growing, and what churns.
#pragma once

#include <map>
#include <span>

#include "views/memory/growth.h"
#include "views/parts/row_index.h"

namespace memlog {

class Symptoms {
 public:
  /// `usages` are by row. The report has its times.
  Symptoms(const ViewContext& context, RowIndex& rows, std::span<const Usage> usages, const Report& report)
      : context_(context), rows_(rows), usages_(usages), report_(report) {}

  void find_growth(const GrowthWatch::Growers& growers);
  void find_churn(const SiteSums& sites);

  /// Of each kind, largest first.
  [[nodiscard]] const std::vector<Finding>& findings() const { return findings_; }
  /// What grew steadily, whether or not it has a finding.
  [[nodiscard]] const std::map<RowId, uint64_t>& growth_by_row() const { return growth_by_row_; }
  [[nodiscard]] const std::map<SiteId, uint64_t>& growth_by_site() const { return growth_by_site_; }

  /// Whether a block's site decides its row.
  static bool goes_by_site(GroupBy by) {
    return by != GroupBy::thread && by != GroupBy::process && by != GroupBy::size;
  }

 private:
  [[nodiscard]] bool counts(const GrowthWatch::Grower& grower, SiteId site) const;
  /// Its text is the site's row, `predicate`, and then the site's line.
  [[nodiscard]] Finding finding_at(SiteId site, Finding::Kind kind, uint64_t bytes,
                                   const std::string& predicate) const;

  const ViewContext& context_;
  RowIndex& rows_;
  std::span<const Usage> usages_;
  const Report& report_;
  std::vector<Finding> findings_;
  std::map<RowId, uint64_t> growth_by_row_;
  std::map<SiteId, uint64_t> growth_by_site_;
};

}  // namespace memlog
