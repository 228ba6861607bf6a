// Which row a block belongs to, by the query's grouping.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "views/view.h"

namespace memlog {

/// Ids are dense, in the order in which the rows first appear.
enum class RowId : uint32_t {};

class RowIndex {
 public:
  explicit RowIndex(const ViewContext& context);
  RowIndex(RowIndex&& other) noexcept;
  ~RowIndex();

  RowId row_of(const Block& block) {
    const size_t site = index_of(block.site);
    if (site < site_count_ && by_site_[site] != unknown) [[likely]]
      return by_site_[site];
    const size_t thread = index_of(block.thread);
    return thread < by_thread_.size() && by_thread_[thread] != unknown ? by_thread_[thread] : look_up(block);
  }

  /// For rows that go by labels. The label must outlive the index.
  RowId row_named(std::string_view label);

  [[nodiscard]] size_t size() const;
  /// Threads and processes get their final names with the end of a pass.
  [[nodiscard]] std::string name(RowId row) const;
  /// The order of rows whose figures tie.
  [[nodiscard]] bool precedes(RowId a, RowId b) const;
  /// For when threads or processes may have been renamed.
  void forget_names();

 private:
  static constexpr RowId unknown{UINT32_MAX};

  RowId look_up(const Block& block);

  struct State;
  // At most one of the two tables is used.
  size_t site_count_ = 0;
  std::vector<RowId> by_site_;
  std::vector<RowId> by_thread_;
  std::unique_ptr<State> state_;
};

}  // namespace memlog
