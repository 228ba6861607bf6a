// Stacks that are cut or folded may show the same frames and differ in those left out. A report lists them as
// one.
#pragma once

#include <absl/container/flat_hash_map.h>

#include <vector>

#include "model/stacks.h"

namespace memlog {

class EqualStacks {
 public:
  explicit EqualStacks(const Catalog& catalog) : catalog_(catalog) {}

  /// The first in the catalog that shows the same frames.
  StackId first_like(StackId stack);

 private:
  /// 128 bits, so that none collide.
  using Digest = std::pair<uint64_t, uint64_t>;

  Digest digest_of(StackId stack);

  const Catalog& catalog_;
  std::vector<StackId> firsts_;  ///< By stack.
  absl::flat_hash_map<Digest, StackId> by_digest_;
  ShownFrames shown_;
};

}  // namespace memlog
