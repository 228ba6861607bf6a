// The page's names, each written once however many rows and frames use it.
#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "base/escape.h"

namespace memlog::html {

class StringTable {
 public:
  uint32_t index_of(const std::string& text) {
    const auto [entry, is_new] = indexes_.try_emplace(text, static_cast<uint32_t>(strings_.size()));
    if (is_new) strings_.push_back(printable(text));
    return entry->second;
  }

  [[nodiscard]] const std::vector<std::string>& strings() const { return strings_; }

 private:
  std::unordered_map<std::string, uint32_t> indexes_;
  std::vector<std::string> strings_;
};

}  // namespace memlog::html
