// Reads the numbers of .eh_frame, never past the bounds that it was given.
#pragma once

#include <cstdint>
#include <cstring>

namespace memlog::unwind {

/// The addresses [start, end).
struct Bounds {
  uintptr_t start = 0;
  uintptr_t end = UINTPTR_MAX;
};

/// After one failure every read gives zero, so callers check once, at the end.
class ByteReader {
 public:
  ByteReader() = default;
  ByteReader(uintptr_t position, Bounds bounds)
      : position_(position), end_(bounds.end), failed_(position < bounds.start || position > bounds.end) {}

  [[nodiscard]] uintptr_t position() const { return position_; }
  [[nodiscard]] bool failed() const { return failed_; }
  [[nodiscard]] bool at_end() const { return failed_ || position_ == end_; }
  void fail() { failed_ = true; }

  bool skip(uint64_t size_bytes) {
    failed_ = failed_ || size_bytes > end_ - position_;
    if (!failed_) position_ += size_bytes;
    return !failed_;
  }

  /// Skips some bytes, and returns a reader of just those.
  ByteReader take(uint64_t size_bytes) {
    ByteReader part = *this;
    part.failed_ = !skip(size_bytes);
    part.end_ = position_;
    return part;
  }

  /// Signed types are sign-extended.
  template <class Integer>
  uint64_t fixed() {
    Integer value = 0;
    if (skip(sizeof value))
      std::memcpy(&value, reinterpret_cast<const void*>(position_ - sizeof value), sizeof value);
    return static_cast<uint64_t>(value);
  }

  uint64_t uleb() { return leb(false); }
  uint64_t sleb() { return leb(true); }

  /// A pointer in one of the DW_EH_PE encodings. `data_base` is what DW_EH_PE_datarel counts from.
  uint64_t pointer(uint64_t encoding, uintptr_t data_base = 0) {
    const uintptr_t field = position_;
    const uint64_t value = in_format(encoding);
    switch (encoding & 0x70) {
      case 0x00: return value;
      case 0x10: return value + field;
      case 0x30: return value + data_base;
      default: fail(); return 0;
    }
  }

  uint64_t in_format(uint64_t encoding) {
    switch (encoding & 0x0f) {
      case 0x00:
      case 0x04:
      case 0x0c: return fixed<uint64_t>();
      case 0x01: return uleb();
      case 0x02: return fixed<uint16_t>();
      case 0x03: return fixed<uint32_t>();
      case 0x09: return sleb();
      case 0x0a: return fixed<int16_t>();
      case 0x0b: return fixed<int32_t>();
      default: fail(); return 0;
    }
  }

 private:
  uint64_t leb(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      const uint64_t byte = fixed<uint8_t>();
      value |= (byte & 0x7f) << shift;
      if (byte >= 0x80) continue;
      return is_signed && (byte & 0x40) != 0 ? value | ~uint64_t{0x7f} << shift : value;
    }
    fail();
    return 0;
  }

  uintptr_t position_ = 0;
  uintptr_t end_ = 0;
  bool failed_ = true;
};

}  // namespace memlog::unwind
