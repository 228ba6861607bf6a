// A set of addresses, as ranges, so that a huge one costs no more than a small one.
#pragma once

#include <cstdint>
#include <vector>

#include "replay/mapping_table.h"

namespace memlog {

class AddressSet {
 public:
  AddressSet() = default;
  /// They may overlap, and come in any order.
  explicit AddressSet(std::vector<AddressSpan> spans);

  [[nodiscard]] uint64_t bytes() const { return bytes_before_.back(); }
  [[nodiscard]] uint64_t bytes_in(AddressSpan span) const {
    return span.start < span.end ? bytes_below(span.end) - bytes_below(span.start) : 0;
  }
  [[nodiscard]] AddressSet without(const AddressSet& other) const;
  /// The end of the highest range that starts within `span`, or else the span's start.
  [[nodiscard]] uint64_t last_end_in(AddressSpan span) const;
  /// With each range grown to multiples of `unit_bytes`.
  [[nodiscard]] AddressSet widened(uint64_t unit_bytes) const;
  [[nodiscard]] const std::vector<AddressSpan>& spans() const { return spans_; }

 private:
  [[nodiscard]] uint64_t bytes_below(uint64_t address) const;

  std::vector<AddressSpan> spans_;         ///< Ascending, and none touches the next.
  std::vector<uint64_t> bytes_before_{0};  ///< By span, and then the sum of all.
};

}  // namespace memlog
