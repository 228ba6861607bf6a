// What an allocator's function does, and counting one call of it.
#pragma once

#include <array>
#include <cstdint>

#include "hooks/optional.h"
#include "unwind/caller.h"

namespace memlog {

using Arguments = std::array<Word, 6>;

/// What a function does, and where among its arguments each thing is.
struct Shape {
  enum class Kind : uint8_t { allocates, copies_text, resizes, resizes_in_place, frees, unseen };
  static constexpr uint8_t none = UINT8_MAX;

  Kind kind;
  uint8_t block = none;
  uint8_t size = none;
  uint8_t count = none;
  uint8_t buffer = none;
  bool frees_on_failure = false;
  bool is_indirect = false;

  /// Clang 14 can evaluate it only if it comes before its uses.
  template <class Value>
  [[nodiscard]] constexpr Shape with(Value Shape::*member, Value value) const {
    Shape changed = *this;
    changed.*member = value;
    return changed;
  }

  [[nodiscard]] constexpr Shape times(uint8_t place) const { return with(&Shape::count, place); }
  /// It allocates nothing if the caller brings a buffer.
  [[nodiscard]] constexpr Shape unless_given(uint8_t place) const { return with(&Shape::buffer, place); }
  [[nodiscard]] constexpr Shape or_frees() const { return with(&Shape::frees_on_failure, true); }
  /// The first argument points to the block, and the result is 0 or an error.
  [[nodiscard]] constexpr Shape through_pointer() const { return with(&Shape::is_indirect, true); }

  constexpr bool operator==(const Shape&) const = default;
};

constexpr Shape allocates(uint8_t size) { return {.kind = Shape::Kind::allocates, .size = size}; }
constexpr Shape copies_text() { return {.kind = Shape::Kind::copies_text}; }
constexpr Shape resizes(uint8_t block, uint8_t size) { return {Shape::Kind::resizes, block, size}; }
constexpr Shape resizes_in_place(uint8_t block, uint8_t size) {
  return {Shape::Kind::resizes_in_place, block, size};
}
constexpr Shape frees(uint8_t block) { return {Shape::Kind::frees, block}; }
constexpr Shape is_unseen() { return {Shape::Kind::unseen}; }

/// Calls `function.real`, counts what it did, and returns its result.
Word count_outermost_call(const OptionalHook& function, const Shape& shape, const Arguments& arguments,
                          unwind::Caller caller);

}  // namespace memlog
