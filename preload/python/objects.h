// Reads the interpreter's memory without faulting. A thread's own frames are nearly always whole, but not
// while a greenlet is switched, when a signal interrupts a call, or once finalization has freed the thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <cstring>

#include "os/memory.h"

namespace memlog::python {

/// Pages that the kernel has called readable, and that the program hasn't unmapped since. The entries order
/// nothing: a page that another thread is unmapping holds nothing that a whole frame points to.
class KnownPages {
 public:
  static constexpr uintptr_t page_bytes = 4096;

  [[nodiscard]] bool has(uintptr_t address) const {
    return pages_[index_of(address)].load(std::memory_order_relaxed) == page_of(address);
  }
  void add(uintptr_t address) {
    pages_[index_of(address)].store(page_of(address), std::memory_order_relaxed);
  }
  void remove(uintptr_t start, size_t size_bytes) {
    for (size_t page = 0; page < page_count && page * page_bytes < size_bytes; ++page)
      pages_[index_of(start + page * page_bytes)].store(0, std::memory_order_relaxed);
  }

 private:
  static constexpr size_t page_count = 8192;
  static size_t index_of(uintptr_t address) { return address / page_bytes % page_count; }
  static uintptr_t page_of(uintptr_t address) { return address | (page_bytes - 1); }

  std::atomic<uintptr_t> pages_[page_count];
};

class Objects {
 public:
  /// Without `known`, the kernel is asked each time.
  explicit Objects(KnownPages* known) : known_(known) {}

  /// For at most a page.
  [[gnu::always_inline]] bool can_read(uintptr_t address, size_t size_bytes) {
    if (known_ != nullptr && known_->has(address) && known_->has(address + size_bytes - 1)) [[likely]]
      return true;
    return ask_kernel(known_, address) && ask_kernel(known_, address + size_bytes - 1);
  }

  bool can_read_all(uintptr_t address, size_t size_bytes) {
    for (; size_bytes > KnownPages::page_bytes;
         size_bytes -= KnownPages::page_bytes, address += KnownPages::page_bytes) {
      if (!can_read(address, 1)) return false;
    }
    return size_bytes == 0 || can_read(address, size_bytes);
  }

  /// Null if it can't be read.
  [[gnu::always_inline]] uintptr_t pointer_at(uintptr_t address) {
    return can_read(address, sizeof(uintptr_t)) ? load<uintptr_t>(address) : 0;
  }

  /// After can_read().
  template <class Value>
  static Value load(uintptr_t address) {
    Value value;
    std::memcpy(&value, reinterpret_cast<const void*>(address), sizeof value);
    return value;
  }

 private:
  [[gnu::noinline]] static bool ask_kernel(KnownPages* known, uintptr_t address) {
    if (known != nullptr && known->has(address)) return true;
    if (!os::is_readable(address - address % KnownPages::page_bytes)) return false;
    if (known != nullptr) known->add(address);
    return true;
  }

  KnownPages* known_;
};

}  // namespace memlog::python
