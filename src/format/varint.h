// LEB128 integers and the zigzag mapping of signed differences.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>

namespace memlog::format {

inline constexpr size_t max_varint_bytes = 10;

constexpr uint64_t zigzag(uint64_t difference) { return (difference << 1) ^ (0 - (difference >> 63)); }
constexpr uint64_t unzigzag(uint64_t code) { return (code >> 1) ^ (0 - (code & 1)); }

constexpr size_t varint_bytes(uint64_t value) {
  return static_cast<size_t>(70 - std::countl_zero(value | 1)) / 7;
}

inline uint8_t* put_varint(uint8_t* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<uint8_t>(value | 0x80);
  *out++ = static_cast<uint8_t>(value);
  return out;
}

/// Returns the position after the integer, or null if it is cut off or too long.
inline const uint8_t* get_varint(const uint8_t* in, const uint8_t* end, uint64_t& value) {
  value = 0;
  for (unsigned shift = 0; shift < 64 && in < end; shift += 7) {
    const uint8_t byte = *in++;
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return in;
  }
  return nullptr;
}

}  // namespace memlog::format
