// Reads stack words without faulting, however wrong the unwind information that points at them.
#pragma once

#include <cstdint>

#include "os/memory.h"

namespace memlog::unwind {

/// The thread's own stack stays mapped, so the kernel is asked about each of its pages once. Any other page,
/// such as a coroutine's, may be gone by the next walk, and is asked about again.
class CheckedMemory {
 public:
  /// `top` is near the top of the thread's own stack.
  void begin_thread(uintptr_t top) {
    own_high_ = top - top % granule_bytes + granule_bytes;
    own_low_ = own_high_;
    floor_ = 0;
  }

  /// Its page is taken to be readable if `sp` is the present stack pointer.
  void begin_walk(uintptr_t sp, bool is_present = true) {
    other_page_ = is_present ? page_of(sp) : 0;
    if (sp < own_low_ && sp > floor_ && own_low_ - sp < longest_step_bytes) [[unlikely]]
      extend_to(sp);
  }

  bool read(uintptr_t address, uintptr_t& word) {
    if (address % sizeof word != 0) return false;
    if (!knows(address)) {
      if (!os::is_readable(address)) return false;
      trust(address);
    }
    word = *reinterpret_cast<const uintptr_t*>(address);
    return true;
  }

  [[nodiscard]] bool knows(uintptr_t address) const {
    return address - own_low_ < own_high_ - own_low_ || page_of(address) == other_page_;
  }
  /// For the rest of this walk, or until it reads another such page.
  void trust(uintptr_t address) { other_page_ = page_of(address); }
  static uintptr_t page_of(uintptr_t address) { return address | (granule_bytes - 1); }

 private:
  static constexpr uintptr_t granule_bytes = 4096;
  static constexpr uintptr_t longest_step_bytes = 16 << 20;

  /// A guard page or a gap lies between the thread's stack and any other.
  void extend_to(uintptr_t sp) {
    const uintptr_t low = sp - sp % granule_bytes;
    for (uintptr_t page = low; page < own_low_; page += granule_bytes) {
      if (os::is_readable(page)) continue;
      floor_ = page;
      return;
    }
    own_low_ = low;
  }

  uintptr_t own_low_ = 0;
  uintptr_t own_high_ = 0;
  uintptr_t floor_ = 0;       ///< The thread's stack is above this.
  uintptr_t other_page_ = 0;  ///< The last byte of the page found readable last in this walk.
};

}  // namespace memlog::unwind
