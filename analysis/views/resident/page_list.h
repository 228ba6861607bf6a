// A snapshot's list of resident pages, decoded.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "format/residency.h"
#include "views/resident/address_set.h"

namespace memlog {

struct PageList {
  struct Mapping : format::residency::Mapping {
    uint64_t listed_bytes = 0;  ///< Of resident_bytes, what its runs hold.

    [[nodiscard]] AddressSpan span() const { return {start, start + size_bytes}; }
    [[nodiscard]] bool has_runs() const { return (flags & lists_pages) != 0; }
  };

  std::vector<Mapping> mappings;  ///< Ascending. Their names point into the coded bytes.
  AddressSet resident;            ///< Of the mappings that have runs.
  AddressSet own;                 ///< The tracer's.
  std::vector<format::residency::ArenaHeap> arena_heaps;
  uint64_t unsure_bytes = 0;
};

/// Nothing if it is missing, cut short or malformed.
std::optional<PageList> decode_page_list(std::string_view coded, uint64_t page_bytes);

}  // namespace memlog
