// What moving an x86-64 instruction needs to know of it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace memlog::launcher {

struct Instruction {
  enum class Kind : uint8_t {
    plain,
    filler,
    breakpoint,
    relative_memory,
    jump,
    branch,
    short_branch,  ///< It has no long form.
    call,
    call_through_memory,  ///< At `target`.
    other_call,
  };
  Kind kind = Kind::plain;
  size_t size_bytes = 0;
  uintptr_t target = 0;        ///< Of a jump, or of an operand in memory.
  size_t distance_offset = 0;  ///< Where such an operand's distance lies in the instruction.
  uint8_t condition = 0;       ///< Of a branch, as its opcode has it.

  [[nodiscard]] bool goes_to_target() const {
    return kind == Kind::jump || kind == Kind::branch || kind == Kind::short_branch || kind == Kind::call;
  }
};

/// The first one in `code`, which lies at `address`. Nothing if it is not known.
std::optional<Instruction> decode(std::string_view code, uintptr_t address);

}  // namespace memlog::launcher
