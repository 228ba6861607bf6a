// Where one version of CPython keeps what the tracer reads. All offsets are in bytes.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace memlog::python {

/// How a thread's frames are chained, and tied to the native calls of the interpreter that run them.
enum class Chain : uint8_t {
  frame_objects,  ///< 3.10: each frame has a call of its own, with a CFrame on the native stack.
  marked_frames,  ///< 3.11: each call has a _PyCFrame there, and its outermost frame is marked `is_entry`.
  entry_frames,   ///< Later: each call begins with a dummy frame that lies on the native stack.
};

struct Layout {
  Chain chain = Chain::entry_frames;
  uint32_t header_bytes = 16;  ///< Of every object. It ends with the type.
  uint32_t finalizing = 0;     ///< In _PyRuntime.

  struct Thread {
    uint32_t id = 0;      ///< Only where one pointer serves all threads as the current state.
    uint32_t cframe = 0;  ///< 0 if there is none.
    uint32_t frame = 0;   ///< In the _PyCFrame if there is one, except in 3.10.
    uint32_t previous_cframe = 0;
  } thread;

  struct Frame {
    uint32_t size_bytes = 0;  ///< Enough to cover these fields.
    uint32_t previous = 0;
    uint32_t code = 0;
    uint32_t instruction = 0;  ///< A pointer, except in 3.10: an int that counts instructions.
    uint32_t owner = 0;
    uint32_t is_entry = 0;
    uint32_t copy_index = 0;  ///< Without the GIL, which of the code's copies the pointer is in; or 0.
  } frame;

  struct Code {
    uint32_t file = 0;
    uint32_t name = 0;  ///< Qualified, where there is such a name.
    uint32_t lines = 0;
    uint32_t first_line = 0;
    uint32_t first_traceable = 0;
    uint32_t instructions = 0;  ///< They follow all the fields.
    uint32_t copies = 0;
  } code;

  struct String {
    uint32_t ascii_bytes = 0;  ///< Where the characters of a compact string start, if it is ASCII.
    uint32_t compact_bytes = 0;
    uint32_t kind_shift = 2;  ///< In its state, above which are `compact` and `ascii`.
  } string;
};

/// For 3.10 to 3.12, from their headers.
std::optional<Layout> fixed_layout(unsigned minor);

/// For later versions, from the _Py_DebugOffsets at the start of `runtime`, which is their _PyRuntime.
std::optional<Layout> published_layout(std::span<const uint64_t> runtime);

}  // namespace memlog::python
