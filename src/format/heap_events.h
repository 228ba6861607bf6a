// The two short records that make up nearly all of a log. A record's first byte gives its kind:
//
//   00000000   no record: the chunk ends here. The first byte is stored last, so records appear whole.
//   00kkkkkk   a general record (records.h)
//   01aaaddd   free:      `a` bytes follow; with `d` below them they are the address step
//   1aaasskk   allocate:  `a` bytes of address step, `s` bytes of size, `k` bytes of stack step
//
// An address step is the zigzag difference from the chunk's previous short record, in units of 8 bytes.
// A stack step is the zigzag difference from the previous short allocation's stack id, and a size of no bytes
// repeats its size. While stamps are on (StampMode), each short record ends with a varint that is added to
// the stream's stamp.
#pragma once

#include <cstdint>
#include <cstring>
#include <utility>

#include "format/varint.h"

namespace memlog::format {

/// Encoder and decoder move whole words, so both need this much room after a record's start.
inline constexpr size_t short_record_room_bytes = 32;

constexpr bool is_short_allocation(uint8_t first) { return first >= 0x80; }
constexpr bool is_short_free(uint8_t first) { return (first & 0xc0) == 0x40; }

constexpr bool fits_short_free(uint64_t address) { return (address & 0xff00'0000'0000'0007ULL) == 0; }
constexpr bool fits_short_allocation(uint64_t address, uint64_t size_bytes, uint32_t stack) {
  return fits_short_free(address) && size_bytes < 1U << 24 && stack < 1U << 23;
}

/// What short records are relative to. All zero at the start of a chunk.
struct HeapCoder {
  uint64_t address = 0;
  uint32_t size_bytes = 0;
  uint32_t stack = 0;

  /// The encoders write the body at `out`, advance it, and return the record's first byte.
  /// Bytes that they store past the body are zero.
  [[gnu::always_inline]] uint8_t put_free(uint8_t*& out, uint64_t freed) {
    const uint64_t step = step_to(freed);
    const size_t step_bytes = bytes_in(step >> 3);
    put(out, step >> 3, step_bytes);
    return static_cast<uint8_t>(0x40 + step_bytes * 8 + (step & 7));
  }

  [[gnu::always_inline]] uint8_t put_allocation(uint8_t*& out, uint64_t allocated, uint32_t new_size_bytes,
                                                uint32_t new_stack) {
    const uint64_t step = step_to(allocated);
    const size_t step_bytes = bytes_in(step);
    put(out, step, step_bytes);
    // A size that takes no bytes is stored all the same, and the stack's step covers it.
    const size_t size_width = bytes_in((new_size_bytes | 1) & all_ones_if(size_bytes != new_size_bytes));
    size_bytes = new_size_bytes;
    put(out, new_size_bytes, size_width);
    const uint32_t difference = new_stack - std::exchange(stack, new_stack);
    const uint32_t stack_step = difference << 1 ^ all_ones_if(difference >> 31 != 0);
    const size_t stack_width = bytes_in(stack_step);
    put(out, stack_step, stack_width);
    return static_cast<uint8_t>(0x80 + (step_bytes * 4 + size_width) * 4 + stack_width);
  }

  /// The decoders read the body at `in`, leave its values in the members, and return its end.
  const uint8_t* get_free(uint8_t first, const uint8_t* in) {
    address += unzigzag(get(in, (first >> 3) & 7U) << 3 | (first & 7U)) << 3;
    return in;
  }

  const uint8_t* get_allocation(uint8_t first, const uint8_t* in) {
    address += unzigzag(get(in, (first >> 4) & 7U)) << 3;
    const unsigned size_width = (first >> 2) & 3U;
    size_bytes = (size_bytes & all_ones_if(size_width == 0)) | static_cast<uint32_t>(get(in, size_width));
    stack += static_cast<uint32_t>(unzigzag(get(in, first & 3U)));
    return in;
  }

 private:
  // Widths are unpredictable, so everything below is arithmetic rather than branches.
  /// For a value below 2^56. Baseline x86-64 counts trailing zeros far faster than leading ones.
  static size_t bytes_in(uint64_t value) {
    return (static_cast<unsigned>(__builtin_ctzll(__builtin_bswap64(value << 8 | 1))) >> 3) ^ 7U;
  }
  static uint32_t all_ones_if(bool condition) { return 0U - static_cast<uint32_t>(condition); }

  /// The zigzag of the difference over 8. Its low three bits are zero, so one shift does for two.
  uint64_t step_to(uint64_t next) {
    const auto difference = static_cast<int64_t>(next - std::exchange(address, next));
    return static_cast<uint64_t>((difference >> 2) ^ (difference >> 63));
  }

  template <class Value>
  static void put(uint8_t*& out, Value value, size_t width) {
    std::memcpy(out, &value, sizeof value);
    out += width;
  }

  static uint64_t get(const uint8_t*& in, unsigned width) {
    uint64_t word = 0;
    std::memcpy(&word, in, sizeof word);
    in += width;
    return word & ((uint64_t{1} << (8 * width)) - 1);
  }
};

}  // namespace memlog::format
