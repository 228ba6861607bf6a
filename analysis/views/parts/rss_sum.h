// The resident memory of a query's processes, together.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "model/catalog.h"

namespace memlog {

class RssSum {
 public:
  void set(ProcessId process, uint64_t size_bytes) {
    if (index_of(process) >= by_process_.size()) by_process_.resize(index_of(process) + 1);
    uint64_t& own_bytes = by_process_[index_of(process)];
    bytes_ -= own_bytes;
    own_bytes = std::min(size_bytes, INT64_MAX - bytes_);
    bytes_ += own_bytes;
  }

  [[nodiscard]] uint64_t bytes() const { return bytes_; }

 private:
  std::vector<uint64_t> by_process_;
  uint64_t bytes_ = 0;
};

}  // namespace memlog
