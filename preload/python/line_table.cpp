#include "python/line_table.h"

namespace memlog::python {
namespace {

struct Entry {
  size_t size_bytes;
  uint64_t instructions;
  int64_t line_step;
  bool has_line;
};

/// Two bytes: how many bytes of code it covers, and a signed step in lines, of which -128 means no line.
Entry pair_at(std::span<const uint8_t> rest) {
  const int step = rest.size() >= 2 ? static_cast<int8_t>(rest[1]) : INT8_MIN;
  return {2, rest[0] / 2U, step == INT8_MIN ? 0 : step, step != INT8_MIN};
}

/// Its first byte is `1kkkknnn`, a kind and the instructions less one, and no other byte has the high bit.
Entry location_at(std::span<const uint8_t> rest) {
  constexpr unsigned one_line = 10;  // This kind and the next two step by 0, 1 and 2. Those before it, by 0.
  constexpr unsigned no_columns = 13;  // This and the next begin with the step.
  constexpr unsigned no_location = 15;
  const unsigned kind = rest[0] >> 3 & 15;
  Entry entry{1, (rest[0] & 7U) + 1, 0, kind != no_location};
  while (entry.size_bytes < rest.size() && rest[entry.size_bytes] < 128) ++entry.size_bytes;
  if (kind >= one_line && kind < no_columns) entry.line_step = kind - one_line;
  if (kind < no_columns || kind == no_location) return entry;

  // Six bits to a byte, the lowest first, with 64 set if more follow. The lowest bit of all is the sign.
  int64_t bits = 0;
  for (size_t i = 1; i < entry.size_bytes && i <= 6; ++i) {
    bits |= int64_t{rest[i] & 63} << (6 * (i - 1));
    if (rest[i] < 64) break;
  }
  entry.line_step = bits % 2 != 0 ? -(bits / 2) : bits / 2;
  return entry;
}

}  // namespace

uint32_t LineCursor::line_of(uint64_t instruction, std::span<const uint8_t> table, int32_t first_line,
                             bool has_columns) {
  if (instruction < start_) *this = {};
  while (position_ < table.size()) {
    const Entry entry = (has_columns ? location_at : pair_at)(table.subspan(position_));
    if (instruction - start_ < entry.instructions) {
      const int64_t line = first_line + lines_in_ + entry.line_step;
      return entry.has_line && line > 0 ? static_cast<uint32_t>(line) : 0;
    }
    position_ += entry.size_bytes;
    start_ += entry.instructions;
    lines_in_ += entry.line_step;
  }
  return 0;
}

}  // namespace memlog::python
