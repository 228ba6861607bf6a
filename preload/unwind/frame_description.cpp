#include "unwind/frame_description.h"

namespace memlog::unwind {
namespace {

/// DW_EH_PE_datarel | DW_EH_PE_sdata4, which is what every linker writes.
constexpr uint64_t table_encoding = 0x3b;

ByteReader entry_at(uintptr_t address, Bounds bounds) {
  ByteReader in(address, bounds);
  const uint64_t size_bytes = in.fixed<uint32_t>();
  return in.take(size_bytes == UINT32_MAX ? in.fixed<uint64_t>() : size_bytes);
}

/// Reads the CIE, and says whether its FDEs carry augmentation data.
bool read_common_entry(ByteReader in, FrameDescription& found) {
  if (in.fixed<uint32_t>() != 0) in.fail();
  const uint64_t version = in.fixed<uint8_t>();
  if (version != 1 && version != 3 && version != 4) in.fail();
  ByteReader letters = in;
  while (in.fixed<uint8_t>() != 0) {
  }
  // The sizes of an address and of a segment selector.
  if (version == 4 && (in.fixed<uint8_t>() != sizeof(uintptr_t) || in.fixed<uint8_t>() != 0)) in.fail();
  found.code_alignment = in.uleb();
  found.data_alignment = in.sleb();
  found.return_register = version == 1 ? in.fixed<uint8_t>() : in.uleb();

  const uint64_t first_letter = letters.fixed<uint8_t>();
  if (first_letter == 'z') {
    ByteReader data = in.take(in.uleb());
    for (uint64_t letter = letters.fixed<uint8_t>(); letter != 0; letter = letters.fixed<uint8_t>()) {
      if (letter == 'R') found.pointer_encoding = data.fixed<uint8_t>();
      if (letter == 'P') data.in_format(data.fixed<uint8_t>());
      if (letter == 'L') data.skip(1);
      if (letter == 'S') found.is_signal_frame = true;
    }
    if (data.failed()) in.fail();
  } else if (first_letter != 0) {
    in.fail();
  }
  found.initial_instructions = in;
  return first_letter == 'z';
}

}  // namespace

bool has_search_table(uintptr_t eh_frame_hdr, Bounds bounds) {
  return eh_frame_hdr != 0 && ByteReader(eh_frame_hdr + 3, bounds).fixed<uint8_t>() == table_encoding;
}

uintptr_t search_table(uintptr_t eh_frame_hdr, Bounds bounds, uintptr_t pc) {
  constexpr uint64_t entry_bytes = 8;
  ByteReader in(eh_frame_hdr, bounds);
  if (in.fixed<uint8_t>() != 1) return 0;
  const uint64_t frame_encoding = in.fixed<uint8_t>();
  const uint64_t count_encoding = in.fixed<uint8_t>();
  if (in.fixed<uint8_t>() != table_encoding) return 0;
  in.pointer(frame_encoding, eh_frame_hdr);
  const uint64_t count = in.pointer(count_encoding, eh_frame_hdr);
  const uintptr_t table = in.position();
  if (count > UINT32_MAX || !in.skip(count * entry_bytes)) return 0;

  uintptr_t found = 0;
  for (uint64_t low = 0, high = count; low < high;) {
    const uint64_t middle = (low + high) / 2;
    ByteReader entry(table + middle * entry_bytes, bounds);
    if (eh_frame_hdr + entry.fixed<int32_t>() <= pc) {
      found = eh_frame_hdr + entry.fixed<int32_t>();
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return found;
}

uintptr_t next_entry(uintptr_t entry, Bounds bounds) {
  ByteReader in(entry, bounds);
  const uint64_t size_bytes = in.fixed<uint32_t>();
  return in.skip(size_bytes == UINT32_MAX ? in.fixed<uint64_t>() : size_bytes) && !in.at_end() ? in.position()
                                                                                               : 0;
}

bool read_frame_description(uintptr_t entry, Bounds bounds, FrameDescription& found) {
  if (entry == 0) return false;
  ByteReader in = entry_at(entry, bounds);
  const uintptr_t link = in.position();
  const uint64_t distance_to_common = in.fixed<uint32_t>();
  if (distance_to_common == 0) return false;

  found = {};
  const bool has_augmentation = read_common_entry(entry_at(link - distance_to_common, bounds), found);
  found.function_start = in.pointer(found.pointer_encoding);
  found.function_bytes = in.in_format(found.pointer_encoding);
  if (has_augmentation) in.skip(in.uleb());
  found.instructions = in;
  return !in.failed() && !found.initial_instructions.failed();
}

}  // namespace memlog::unwind
