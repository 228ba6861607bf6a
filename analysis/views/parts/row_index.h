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
    const size_t key = key_of(block);
    return key < known_.size() && known_[key] != unknown ? known_[key] : look_up(block);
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

  [[nodiscard]] size_t key_of(const Block& block) const {
    return goes_by_thread_ ? index_of(block.thread) : index_of(block.site);
  }
  RowId look_up(const Block& block);

  struct State;
  bool goes_by_thread_;
  std::vector<RowId> known_;  ///< By site or by thread; empty if rows are sizes.
  std::unique_ptr<State> state_;
};

}  // namespace memlog
