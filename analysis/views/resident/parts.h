// The parts of RSS, as every format names and explains them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "memlog/analysis/resident.h"

namespace memlog {

struct ResidentPartKind {
  ResidentPart part;
  std::string_view name;
  uint64_t ResidentParts::*member;
  std::string_view meaning;

  [[nodiscard]] constexpr bool needs_every_block() const {
    return part == ResidentPart::pinned || part == ResidentPart::free;
  }
};

/// In the order of the enumerators.
inline constexpr auto resident_parts = std::to_array<ResidentPartKind>({
    {ResidentPart::live, "live", &ResidentParts::live, "live heap blocks"},
    {ResidentPart::pinned, "pinned", &ResidentParts::pinned, "the rest of the pages that hold them"},
    {ResidentPart::free, "free", &ResidentParts::free, "the allocator's pages that hold none"},
    {ResidentPart::mapped, "mapped", &ResidentParts::mapped, "what the program mapped itself"},
    {ResidentPart::stacks, "stacks", &ResidentParts::stacks, "threads' stacks and thread-locals"},
    {ResidentPart::files, "files", &ResidentParts::files, "code, variables and mapped files"},
    {ResidentPart::other, "other", &ResidentParts::other, "all else"},
});

}  // namespace memlog
