// The anonymous mappings of one process, which unlike heap blocks can go a few pages at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

namespace memlog {

/// What one mmap or mremap made.
struct Mapping {
  uint64_t serial = 0;      ///< An address won't do: a later mapping may take the first pages of this one.
  uint64_t size_bytes = 0;  ///< As requested, not rounded to pages.
  uint32_t origin = 0;
  uint64_t live_bytes = 0;
};

class MappingTable {
 public:
  using Visitor = std::function<void(const Mapping& mapping, uint64_t size_bytes)>;

  /// The range must be free, and not empty. Returns the new mapping's serial.
  uint64_t insert(uint64_t address, uint64_t size_bytes, uint32_t origin);

  /// Removes the pages that the range touches. `removed` hears each part that goes, after its mapping's
  /// live_bytes has fallen.
  void erase(uint64_t address, uint64_t size_bytes, uint64_t page_bytes, const Visitor& removed);

  [[nodiscard]] bool contains(uint64_t address) const;

  /// Visits each mapping once, with its live bytes.
  void for_each(const Visitor& visit) const;

 private:
  struct Piece {
    uint64_t end = 0;
    std::shared_ptr<Mapping> mapping;
  };
  std::map<uint64_t, Piece> pieces_;
  uint64_t last_serial_ = 0;
};

}  // namespace memlog
