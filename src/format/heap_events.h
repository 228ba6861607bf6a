// The two short records that make up nearly all of a log. A record's first byte gives its kind:
//
//   00000000   no record: the chunk ends here. The first byte is stored last, so records appear whole.
//   00kkkkkk   a general record (records.h)
//   01aaaddd   free:      `a` bytes follow; with `d` below them they are the address step
//   1aaasskk   allocate:  `a` bytes of address step, `s` bytes of size, `k` bytes of stack id
//
// An address step is the zigzag difference from the chunk's previous short record, in units of 8 bytes.
// A size or stack id of no bytes repeats the previous short allocation's. While stamps are on
// (StampMode), each short record ends with a varint that is added to the stream's stamp.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>

#include "format/varint.h"

namespace memlog::format {

/// Encoder and decoder move whole words, so both need this much room after a record's start.
inline constexpr size_t short_record_room_bytes = 32;

constexpr bool is_short_allocation(uint8_t first) { return first >= 0x80; }
constexpr bool is_short_free(uint8_t first) { return (first & 0xc0) == 0x40; }

constexpr bool fits_short_free(uint64_t address) { return (address & 0xff00'0000'0000'0007ULL) == 0; }
constexpr bool fits_short_allocation(uint64_t address, uint64_t size_bytes, uint32_t stack) {
  return fits_short_free(address) && ((size_bytes | stack) >> 24) == 0;
}

/// What short records are relative to. All zero at the start of a chunk.
struct HeapCoder {
  uint64_t address = 0;
  uint32_t size_bytes = 0;
  uint32_t stack = 0;

  /// The encoders write the body at `out`, advance it, and return the record's first byte.
  /// Bytes that they store past the body are zero.
  uint8_t put_free(uint8_t*& out, uint64_t freed) {
    const uint64_t step = step_to(freed);
    const unsigned step_bytes = bytes_in(step >> 3);
    put(out, step >> 3, step_bytes);
    return static_cast<uint8_t>(0x40 | step_bytes << 3 | (step & 7));
  }

  uint8_t put_allocation(uint8_t*& out, uint64_t allocated, uint32_t new_size_bytes, uint32_t new_stack) {
    const uint64_t step = step_to(allocated);
    const unsigned step_bytes = bytes_in(step);
    put(out, step, step_bytes);
    const unsigned size_width = put_unless_repeated(out, new_size_bytes, size_bytes);
    const unsigned stack_width = put_unless_repeated(out, new_stack, stack);
    return static_cast<uint8_t>(0x80 | step_bytes << 4 | size_width << 2 | stack_width);
  }

  /// The decoders read the body at `in`, leave its values in the members, and return its end.
  const uint8_t* get_free(uint8_t first, const uint8_t* in) {
    address += unzigzag(get(in, (first >> 3) & 7U) << 3 | (first & 7U)) << 3;
    return in;
  }

  const uint8_t* get_allocation(uint8_t first, const uint8_t* in) {
    address += unzigzag(get(in, (first >> 4) & 7U)) << 3;
    get_unless_repeated(in, (first >> 2) & 3U, size_bytes);
    get_unless_repeated(in, first & 3U, stack);
    return in;
  }

 private:
  // Widths are unpredictable, so everything below is arithmetic rather than branches.
  static unsigned bytes_in(uint64_t value) {
    return (70U - static_cast<unsigned>(__builtin_clzll(value << 1 | 1))) >> 3;
  }
  static uint32_t all_ones_if(bool condition) { return 0U - static_cast<uint32_t>(condition); }

  uint64_t step_to(uint64_t next) {
    const auto difference = static_cast<int64_t>(next - address) >> 3;
    address = next;
    return zigzag(static_cast<uint64_t>(difference));
  }

  static void put(uint8_t*& out, uint64_t value, unsigned width) {
    std::memcpy(out, &value, sizeof value);
    out += width;
  }

  static unsigned put_unless_repeated(uint8_t*& out, uint32_t value, uint32_t& previous) {
    const uint32_t changed = all_ones_if(value != previous);
    const unsigned width = ((39U - static_cast<unsigned>(__builtin_clz(value | 1))) >> 3) & changed;
    put(out, value & changed, width);
    previous = value;
    return width;
  }

  static uint64_t get(const uint8_t*& in, unsigned width) {
    uint64_t word = 0;
    std::memcpy(&word, in, sizeof word);
    in += width;
    return word & ((uint64_t{1} << (8 * width)) - 1);
  }

  static void get_unless_repeated(const uint8_t*& in, unsigned width, uint32_t& value) {
    value = (value & all_ones_if(width == 0)) | static_cast<uint32_t>(get(in, width));
  }
};

}  // namespace memlog::format
