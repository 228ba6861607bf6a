// Finds the few of many patterns that may match a text, so that a thousand rules cost little more than one.
// Each pattern is filed under three bytes in a row that any text that it matches must have.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

namespace memlog {

class PatternIndex {
 public:
  /// `special` are the characters that don't stand for themselves.
  PatternIndex(std::span<const std::string_view> patterns, std::string_view special);

  /// The places of all the patterns that match `text`, and of a few that don't, in order.
  [[nodiscard]] std::vector<uint32_t> candidates(std::string_view text) const;

 private:
  std::vector<std::vector<uint32_t>> drawers_;
  std::vector<uint32_t> unfiled_;
};

}  // namespace memlog
