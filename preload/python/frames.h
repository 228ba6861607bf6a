// Goes through a thread's Python frames, innermost first, reading nothing but the frames themselves.
#pragma once

#include <cstdint>

#include "python/layout.h"
#include "python/objects.h"

namespace memlog::python {

struct Frame {
  uintptr_t address;
  uintptr_t code;         ///< Its low bits may be flags.
  uintptr_t instruction;  ///< The word at Layout::Frame::instruction.

  [[nodiscard]] uintptr_t code_object() const { return code & ~uintptr_t{3}; }
};

/// Includes the interpreter's dummy frames.
class FrameCursor {
 public:
  [[gnu::always_inline]] FrameCursor(const Layout& layout, Objects objects, uintptr_t state)
      : fields_(layout.frame), objects_(objects) {
    const bool is_in_cframe = layout.thread.cframe != 0 && layout.chain != Chain::frame_objects;
    move_to(objects.pointer_at((is_in_cframe ? objects.pointer_at(state + layout.thread.cframe) : state) +
                               layout.thread.frame));
  }

  /// Also at a frame that can't be read.
  [[nodiscard]] bool is_at_end() const { return address_ == 0; }
  [[nodiscard]] Frame frame() const {
    return {address_, Objects::load<uintptr_t>(address_ + fields_.code),
            Objects::load<uintptr_t>(address_ + fields_.instruction)};
  }
  [[gnu::always_inline]] void next() { move_to(Objects::load<uintptr_t>(address_ + fields_.previous)); }

  [[gnu::always_inline]] void move_to(uintptr_t address) {
    address_ = address != 0 && objects_.can_read(address, fields_.size_bytes) ? address : 0;
  }

 private:
  const Layout::Frame& fields_;
  Objects objects_;
  uintptr_t address_ = 0;
};

/// Calls `on_frame(frame)` for each real frame, while it returns true. After those that one native call of
/// the interpreter runs, it calls `on_call(address)` with an address within that call's part of the native
/// stack.
template <class OnFrame, class OnCall>
void for_each_frame(const Layout& layout, Objects objects, uintptr_t state, OnFrame on_frame,
                    OnCall on_call) {
  constexpr uint8_t first_dummy_owner = 3;
  // Frames that are being changed may form a ring.
  uint32_t steps_left = 1 << 20;
  uintptr_t cframe =
      layout.chain != Chain::entry_frames ? objects.pointer_at(state + layout.thread.cframe) : 0;
  for (FrameCursor cursor(layout, objects, state); !cursor.is_at_end() && --steps_left > 0; cursor.next()) {
    const Frame frame = cursor.frame();
    if (layout.chain == Chain::entry_frames &&
        Objects::load<uint8_t>(frame.address + layout.frame.owner) >= first_dummy_owner) {
      on_call(frame.address);
      continue;
    }
    if (!on_frame(frame)) return;
    if (layout.chain == Chain::frame_objects ||
        (layout.chain == Chain::marked_frames &&
         Objects::load<uint8_t>(frame.address + layout.frame.is_entry) != 0)) {
      on_call(cframe);
      cframe = objects.pointer_at(cframe + layout.thread.previous_cframe);
    }
  }
}

}  // namespace memlog::python
