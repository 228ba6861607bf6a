// Goes through a thread's Python frames, innermost first, reading nothing but the frames themselves.
#pragma once

#include <cstdint>

#include "python/layout.h"
#include "python/objects.h"

namespace memlog::python {

struct Frame {
  uintptr_t address;
  uintptr_t code;
  uintptr_t instruction;  ///< As Layout::Frame has it.
};

namespace chains {

/// A frame refers to its code by a pointer whose low bits may be flags.
inline constexpr uintptr_t reference_flags = 3;
/// Owners from this one on are the interpreter itself.
inline constexpr uint8_t first_dummy_owner = 3;

template <Chain Kind, class OnFrame, class OnCall>
[[gnu::always_inline]] inline void follow(const Layout& layout, Objects objects, uintptr_t state,
                                          uint32_t most_steps, OnFrame on_frame, OnCall on_call) {
  const Layout::Frame fields = layout.frame;
  uintptr_t cframe = layout.thread.cframe != 0 ? objects.pointer_at(state + layout.thread.cframe) : state;
  uintptr_t frame = objects.pointer_at((Kind == Chain::frame_objects ? state : cframe) + layout.thread.frame);
  for (; frame != 0 && most_steps > 0 && objects.can_read(frame, fields.size_bytes);
       frame = Objects::load<uintptr_t>(frame + fields.previous), --most_steps) {
    if (Kind == Chain::entry_frames && Objects::load<uint8_t>(frame + fields.owner) >= first_dummy_owner) {
      on_call(frame);
      continue;
    }
    const uintptr_t instruction = Kind == Chain::frame_objects
                                      ? Objects::load<uint32_t>(frame + fields.instruction)
                                      : Objects::load<uintptr_t>(frame + fields.instruction);
    if (!on_frame(
            Frame{frame, Objects::load<uintptr_t>(frame + fields.code) & ~reference_flags, instruction}))
      return;
    if (Kind == Chain::frame_objects ||
        (Kind == Chain::marked_frames && Objects::load<uint8_t>(frame + fields.is_entry) != 0)) {
      on_call(cframe);
      cframe = objects.pointer_at(cframe + layout.thread.previous_cframe);
    }
  }
}

}  // namespace chains

/// Calls `on_frame(frame)` while it returns true. After the frames that one native call of the interpreter
/// runs, it calls `on_call(address)` with an address within that call's part of the native stack.
template <class OnFrame, class OnCall>
[[gnu::always_inline]] inline void for_each_frame(const Layout& layout, Objects objects, uintptr_t state,
                                                  uint32_t most_steps, OnFrame on_frame, OnCall on_call) {
  switch (layout.chain) {
    case Chain::frame_objects:
      return chains::follow<Chain::frame_objects>(layout, objects, state, most_steps, on_frame, on_call);
    case Chain::marked_frames:
      return chains::follow<Chain::marked_frames>(layout, objects, state, most_steps, on_frame, on_call);
    case Chain::entry_frames:
      return chains::follow<Chain::entry_frames>(layout, objects, state, most_steps, on_frame, on_call);
  }
}

}  // namespace memlog::python
