// The chains from the roots down to their blocks: the dominator tree, with blocks of one name drawn together.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <string_view>
#include <tuple>
#include <vector>

#include "views/parts/row_index.h"

namespace memlog {

struct Amount {
  uint64_t bytes = 0;
  uint64_t blocks = 0;

  Amount& operator+=(const Amount& more) {
    bytes += more.bytes;
    blocks += more.blocks;
    return *this;
  }
};

class Chains {
 public:
  using Link = uint32_t;
  struct Label {
    RowId row{};
    std::string_view type{};
  };

  /// The top of a chain, which stands for a root.
  Link start();
  /// Where a block goes whose dominator is at `link`. A label occurs once on a chain, so a list or a tree is
  /// one link, and chains end at a fixed depth.
  Link below(Link link, const Label& label);
  void add(Link link, const Amount& amount) { links_[link].own += amount; }

  /// Adds all that hangs from the other's `from` to `to`.
  void absorb(Link to, const Chains& other, Link from);

  /// What hangs from `link`, with at most `top` links at each fork before `other`, or all if that is 0.
  [[nodiscard]] std::vector<Held> describe(Link link, const RowIndex& rows, size_t top) const;

 private:
  static constexpr Link none = UINT32_MAX;
  static constexpr uint32_t most_levels = 12;

  struct Entry {
    Label label{};
    Link parent = none;
    Link first_child = none;
    Link next_sibling = none;
    uint32_t level = 0;
    Amount own{};
  };

  std::vector<Entry> links_;
  absl::flat_hash_map<std::tuple<Link, RowId, std::string_view>, Link> steps_;
};

}  // namespace memlog
