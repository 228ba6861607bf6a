// Finds a function's entry in .eh_frame, through the sorted table in .eh_frame_hdr.
#pragma once

#include "unwind/byte_reader.h"

namespace memlog::unwind {

/// An FDE, with what it takes from its CIE.
struct FrameDescription {
  uintptr_t function_start = 0;
  uint64_t function_bytes = 0;
  uint64_t code_alignment = 0;
  uint64_t data_alignment = 0;  ///< Negative, in two's complement.
  uint64_t return_register = 0;
  uint64_t pointer_encoding = 0;
  bool is_signal_frame = false;
  ByteReader initial_instructions;
  ByteReader instructions;
};

/// Whether the header has the table, which a linker leaves out when it can't make sense of an entry.
bool has_search_table(uintptr_t eh_frame_hdr, Bounds bounds);

/// The address of the last FDE that starts at or before `pc`, or 0.
uintptr_t search_table(uintptr_t eh_frame_hdr, Bounds bounds, uintptr_t pc);

/// False unless `entry` is a well-formed FDE within `bounds`.
bool read_frame_description(uintptr_t entry, Bounds bounds, FrameDescription& found);

/// The CIE or FDE after this one in .eh_frame, or 0.
uintptr_t next_entry(uintptr_t entry, Bounds bounds);

}  // namespace memlog::unwind
