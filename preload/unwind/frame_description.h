// Finds a function's entry in .eh_frame, through the sorted table in .eh_frame_hdr.
#pragma once

#include "unwind/byte_reader.h"

namespace memlog::unwind {

/// An FDE, with what it takes from its CIE.
struct FrameDescription {
  uintptr_t function_start = 0;
  uint64_t code_alignment = 0;
  uint64_t data_alignment = 0;  ///< Negative, in two's complement.
  uint64_t return_register = 0;
  uint64_t pointer_encoding = 0;
  bool is_signal_frame = false;
  ByteReader initial_instructions;
  ByteReader instructions;
};

/// False if nothing well-formed within `bounds` describes `pc`.
bool find_frame_description(uintptr_t eh_frame_hdr, Bounds bounds, uintptr_t pc, FrameDescription& found);

}  // namespace memlog::unwind
