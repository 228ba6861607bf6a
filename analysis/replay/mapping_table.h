// The mapped memory of one process, which unlike heap blocks can come and go a few pages at a time.
//
// Addresses and memory are kept apart: a reserved range has no memory, and two ranges may show the same.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <utility>

#include "model/catalog.h"
#include "model/past.h"

namespace memlog {

/// The memory that one mmap, mremap or mprotect added.
struct Mapping {
  uint64_t serial = 0;      ///< An address won't do: a later mapping may take the first pages of this one.
  uint64_t size_bytes = 0;  ///< As requested, not rounded to pages.
  SiteId site = SiteId::unknown;
  ThreadId thread{};
  uint64_t live_bytes = 0;
  uint32_t birth = 0;
};

/// What an address shows.
struct Backing {
  uint64_t object = 0;  ///< 0 for memory that no other address shows.
  uint64_t offset = 0;
  bool is_reserved = false;
};

struct AddressSpan {
  uint64_t start = 0;
  uint64_t end = 0;
};

/// The bytes [address, address + size_bytes), or with a page size the pages that they touch.
AddressSpan span_of(uint64_t address, uint64_t size_bytes, uint64_t page_bytes = 1);

class MappingTable {
 public:
  /// Hears each part that goes, after its mapping's live_bytes has fallen.
  using Removed = std::function<void(const Mapping& mapping, uint64_t size_bytes)>;

  // These two return the memory that is new, which may have no bytes. `origin` has its site, thread and
  // birth.

  /// The span must be free.
  Mapping insert(AddressSpan span, Backing backing, const Mapping& origin);
  Mapping commit(AddressSpan pages, const Mapping& origin);

  void decommit(AddressSpan pages, const Removed& removed);
  void erase(AddressSpan pages, const Removed& removed);
  /// Erases what is left of a shared object that was mapped from its start at `address`.
  void detach(uint64_t address, const Removed& removed);

  [[nodiscard]] std::optional<Backing> backing_at(uint64_t address) const;

  /// Visits each mapping once, with the address of its first live byte.
  void for_each(const std::function<void(uint64_t address, const Mapping& mapping)>& visit) const;
  /// Visits all addresses that show memory, in ascending order.
  using RangeVisitor = std::function<void(AddressSpan span, const Mapping& mapping)>;
  void for_each_range(const RangeVisitor& visit) const;

  /// For a folded past: all the ranges, and then each mapping after its pieces.
  void describe(const std::function<void(const past::Fact& part)>& on_part,
                const std::function<void(const Mapping& mapping)>& on_mapping) const;
  // These take that back in, and ignore what overlaps.
  void restore(const past::MappedRange& range);
  void restore(const past::MappedPiece& piece);
  Mapping restore(const past::Mapped& mapped, const Mapping& origin);

 private:
  struct Range {
    uint64_t end = 0;
    Backing backing;  ///< Of its start. Unshared memory has its address as its offset.
  };
  using Ranges = std::map<uint64_t, Range>;

  struct Piece {
    uint64_t end = 0;
    uint64_t range_count = 0;  ///< How many show it.
    std::shared_ptr<Mapping> mapping;
  };
  /// An object and an offset.
  using Place = std::pair<uint64_t, uint64_t>;
  using Pieces = std::map<Place, Piece>;

  /// These return the first that starts at that point or later, having cut in two any that lay across it.
  Ranges::iterator split_ranges(uint64_t address);
  Pieces::iterator split_pieces(Place place);

  void show(const Ranges::value_type& range, const std::shared_ptr<Mapping>& added);
  void hide(const Ranges::value_type& range, const Removed& removed);
  Mapping finish(Mapping& added);

  Ranges ranges_;
  Pieces pieces_;
  uint64_t last_serial_ = 0;
  std::shared_ptr<Mapping> restored_;  ///< That of the latest pieces.
};

}  // namespace memlog
