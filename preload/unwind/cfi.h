// Runs a function's call frame instructions (DWARF 5, section 6.4) up to one address.
#pragma once

#include "arch/arch.h"
#include "unwind/frame_description.h"

namespace memlog::unwind {

/// How to find a register's value in the caller.
struct RegisterRule {
  enum class Kind : uint8_t {
    same,
    undefined,
    at_offset,
    is_offset,
    in_register,
    at_expression,
    is_expression
  };
  Kind kind = Kind::same;
  /// An offset from the CFA, a register's number, or where an expression is (see CfiRow::expression).
  int32_t value = 0;
};

/// One row of the table that the instructions describe. The CFA is the caller's stack pointer.
struct CfiRow {
  bool cfa_is_expression = false;
  bool is_signal_frame = false;
  uint32_t cfa_register = 0;
  uint32_t return_register = 0;
  int32_t cfa_offset = 0;
  int32_t cfa_expression = 0;
  uintptr_t expression_base = 0;
  RegisterRule registers[arch::register_count];

  /// The bytes of an expression of this row. The interpreter has checked that they are in bounds.
  [[nodiscard]] ByteReader expression(int32_t where) const {
    ByteReader in(expression_base + static_cast<uintptr_t>(where), Bounds{});
    return in.take(in.uleb());
  }
};

/// Too large for a small thread's stack.
class CfiInterpreter {
 public:
  /// The row for `pc`, valid until the next call, or null if there is none or it is malformed.
  const CfiRow* row_for(uintptr_t eh_frame_hdr, Bounds bounds, uintptr_t pc) {
    return row_in(search_table(eh_frame_hdr, bounds, pc), bounds, pc);
  }
  /// The same, given the FDE.
  const CfiRow* row_in(uintptr_t entry, Bounds bounds, uintptr_t pc);

  /// Of the last row.
  [[nodiscard]] uintptr_t function_start() const { return description_.function_start; }

 private:
  bool run(ByteReader in, uintptr_t pc);
  void run_extended(uint64_t opcode, ByteReader& in);
  void set_rule(uint64_t number, RegisterRule::Kind kind, uint64_t value, ByteReader& in);
  void restore(uint64_t number);
  uint64_t skip_expression(ByteReader& in) const;

  static constexpr unsigned max_remembered_rows = 6;

  FrameDescription description_;
  uintptr_t location_ = 0;
  unsigned remembered_count_ = 0;
  CfiRow row_;
  CfiRow initial_row_;
  CfiRow remembered_[max_remembered_rows];
};

}  // namespace memlog::unwind
