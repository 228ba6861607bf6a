// Finds an instruction's line in a code object's co_linetable.
#pragma once

#include <cstdint>
#include <span>

namespace memlog::python {

/// A place in a table. A search goes on from the last one, since a module may be one very long code object.
class LineCursor {
 public:
  /// `instruction` counts units of two bytes. 0 if it has no line.
  /// `has_columns` is for the format of 3.11 and later; the other is 3.10's.
  uint32_t line_of(uint64_t instruction, std::span<const uint8_t> table, int32_t first_line,
                   bool has_columns);

 private:
  size_t position_ = 0;
  uint64_t start_ = 0;  ///< The first instruction of the entry at position_.
  int64_t lines_in_ = 0;
};

}  // namespace memlog::python
