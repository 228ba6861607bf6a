// The checksum that tells a damaged chunk from a whole one.
#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

namespace memlog::format {

/// Four independent multiply-rotate lanes, so it costs about a cycle per eight bytes on any CPU.
/// It is 0 for no bytes, which makes an unwritten seal a valid one.
inline uint32_t checksum_of(const void* data, size_t size_bytes) {
  if (size_bytes == 0) return 0;
  const auto mix = [](uint64_t state, uint64_t word) {
    return std::rotl((state ^ word) * 0x9e37'79b9'7f4a'7c15ULL, 29);
  };
  const auto* bytes = static_cast<const uint8_t*>(data);
  uint64_t lanes[4] = {1, 2, 3, 4};
  const auto mix_row = [&](const uint8_t* row) {
  // Unrolled, the lanes stay in registers.
#pragma GCC unroll 4
    for (size_t i = 0; i < 4; ++i) {
      uint64_t word = 0;
      std::memcpy(&word, row + i * sizeof word, sizeof word);
      lanes[i] = mix(lanes[i], word);
    }
  };
  size_t left = size_bytes;
  for (; left >= sizeof lanes; left -= sizeof lanes, bytes += sizeof lanes) mix_row(bytes);
  uint8_t last_row[sizeof lanes] = {};
  std::memcpy(last_row, bytes, left);
  mix_row(last_row);
  uint64_t sum = size_bytes;
  for (const uint64_t lane : lanes) sum = mix(sum, lane);
  return static_cast<uint32_t>(sum ^ (sum >> 32));
}

}  // namespace memlog::format
