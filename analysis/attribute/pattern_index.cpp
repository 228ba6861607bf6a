#include "attribute/pattern_index.h"

#include <algorithm>

namespace memlog {
namespace {

constexpr size_t key_bytes = 3;
constexpr unsigned drawer_bits = 14;

size_t drawer_of(const char* key) {
  const auto byte = [&](size_t i) { return uint32_t{static_cast<uint8_t>(key[i])}; };
  return (byte(0) << 16 | byte(1) << 8 | byte(2)) * 0x9e37'79b1U >> (32 - drawer_bits);
}

std::vector<size_t> possible_drawers(std::string_view pattern, std::string_view special) {
  std::vector<size_t> drawers;
  for (; pattern.size() >= key_bytes; pattern.remove_prefix(1)) {
    if (pattern.substr(0, key_bytes).find_first_of(special) == std::string_view::npos)
      drawers.push_back(drawer_of(pattern.data()));
  }
  return drawers;
}

}  // namespace

PatternIndex::PatternIndex(std::span<const std::string_view> patterns, std::string_view special) {
  if (patterns.empty()) return;
  drawers_.resize(size_t{1} << drawer_bits);
  // What many patterns share, such as `std::`, many texts have too.
  std::vector<uint32_t> demand(drawers_.size());
  for (const std::string_view pattern : patterns) {
    for (const size_t drawer : possible_drawers(pattern, special)) ++demand[drawer];
  }
  for (uint32_t place = 0; place < patterns.size(); ++place) {
    const std::vector<size_t> possible = possible_drawers(patterns[place], special);
    const auto rarest = std::ranges::min_element(possible, {}, [&](size_t drawer) { return demand[drawer]; });
    (rarest != possible.end() ? drawers_[*rarest] : unfiled_).push_back(place);
  }
}

std::vector<uint32_t> PatternIndex::candidates(std::string_view text) const {
  std::vector<uint32_t> places = unfiled_;
  for (; !drawers_.empty() && text.size() >= key_bytes; text.remove_prefix(1)) {
    for (const uint32_t place : drawers_[drawer_of(text.data())]) places.push_back(place);
  }
  std::ranges::sort(places);
  places.erase(std::unique(places.begin(), places.end()), places.end());
  return places;
}

}  // namespace memlog
