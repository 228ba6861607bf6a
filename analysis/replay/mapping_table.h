// The anonymous mappings of one process, which unlike heap blocks can go a few pages at a time.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "model/catalog.h"
#include "replay/checkpoint.h"

namespace memlog {

/// What one mmap or mremap made.
struct Mapping {
  uint64_t serial = 0;      ///< An address won't do: a later mapping may take the first pages of this one.
  uint64_t size_bytes = 0;  ///< As requested, not rounded to pages.
  SiteId site = SiteId::unknown;
  ThreadId thread{};
  uint64_t live_bytes = 0;
};

class MappingTable {
 public:
  using Visitor = std::function<void(const Mapping& mapping, uint64_t size_bytes)>;

  /// The range must be free, and not empty. Returns the new mapping's serial.
  uint64_t insert(uint64_t address, uint64_t size_bytes, SiteId site, ThreadId thread);

  /// Removes the pages that the range touches. `removed` hears each part that goes, after its mapping's
  /// live_bytes has fallen.
  void erase(uint64_t address, uint64_t size_bytes, uint64_t page_bytes, const Visitor& removed);

  [[nodiscard]] bool contains(uint64_t address) const;

  /// Visits each mapping once, with the address of its first live byte.
  void for_each(const std::function<void(uint64_t address, const Mapping& mapping)>& visit) const;

  void save(CheckpointWriter& out) const;
  void load(CheckpointReader& in, const Catalog& catalog);

 private:
  struct Piece {
    uint64_t end = 0;
    std::shared_ptr<Mapping> mapping;
  };
  std::map<uint64_t, Piece> pieces_;
  uint64_t last_serial_ = 0;
};

}  // namespace memlog
