// A function's first instructions, and how to run them from another address while a jump has their place.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "launcher/attach/decoder.h"
#include "launcher/attach/target.h"

namespace memlog::launcher {

inline constexpr size_t jump_bytes = 5;

/// The instruction that jumps from one address to the other. Nothing if they are too far apart.
std::optional<std::string> jump(uintptr_t from, uintptr_t to);

class Prologue {
 public:
  /// A short function may be followed by padding, so this much more than the function should be read.
  static constexpr size_t lookahead_bytes = 32;

  /// `code` is what lies at `function.start`. Throws Obstacle if the instructions can't be moved.
  Prologue(Range function, std::string_view code);

  /// If the function does nothing but jump, where to.
  static std::optional<uintptr_t> forwarded_to(Range function, std::string_view code);

  [[nodiscard]] uintptr_t address() const { return address_; }
  /// What the jump will cover.
  [[nodiscard]] std::string_view replaced() const { return std::string_view(bytes_).substr(0, jump_bytes); }

  struct Moved {
    std::string code;  ///< Does what the function does.
    /// For a thread that has stopped after the first instruction: where it goes on instead.
    std::map<uintptr_t, uintptr_t> places;
  };
  /// Throws Obstacle if that is too far away.
  [[nodiscard]] Moved move_to(uintptr_t address) const;

 private:
  void take(std::string_view code, size_t function_bytes);
  [[nodiscard]] std::string moved(size_t offset, const Instruction& instruction, uintptr_t address) const;

  uintptr_t address_;
  std::string bytes_;
  std::map<size_t, Instruction> instructions_;  ///< By their offsets.
};

}  // namespace memlog::launcher
