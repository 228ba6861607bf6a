// Picks the pointers out of memory, and logs them. Nothing else of what the memory holds is logged.
#pragma once

#include "arch/interrupted.h"
#include "format/snapshot.h"
#include "recorder/stream.h"
#include "snapshot/layout.h"

namespace memlog::snapshot {

class WordWriter {
 public:
  WordWriter(Stream& stream, const Layout& layout);

  /// `words` are at `place`, which ascends from call to call. Only where blocks may lie do vtables count.
  void add(uintptr_t place, arch::Words words, bool may_be_blocks);
  /// Returns how many records it has written in all.
  uint64_t finish();

 private:
  // What a stretch of addresses may hold.
  static constexpr uint8_t has_blocks = 1;
  static constexpr uint8_t has_vtables = 2;
  static constexpr unsigned stretch_shift = 21;
  static constexpr size_t stretch_count = 16 << 10;
  static constexpr size_t batch_words = 512;

  void mark(uintptr_t start, uintptr_t end, uint8_t contents);
  [[nodiscard]] bool is_in_blocks(uintptr_t value);
  [[nodiscard]] bool is_vtable(uintptr_t value);
  [[nodiscard]] bool looks_like_vtable(uintptr_t value) const;
  void flush();

  Stream& stream_;
  const Layout& layout_;
  os::AddressRange recent_[2];  ///< Where the last values that could be blocks lay.
  uintptr_t lowest_ = UINTPTR_MAX;
  uintptr_t highest_ = 0;
  format::WordCoder coder_;
  uint64_t base_place_ = 0;
  size_t coded_bytes_ = 0;
  uint64_t record_count_ = 0;
  uintptr_t judged_[1024] = {};            ///< Addresses in modules, with the lowest bit set for a vtable.
  uint8_t stretches_[stretch_count] = {};  ///< By an address's middle bits.
  uint8_t coded_[format::max_words_bytes] = {};
};

}  // namespace memlog::snapshot
