// The records of a snapshot: which words of a process point where. They follow each other in one stream and
// share one stamp: SnapshotBegin, Residency, Module, SnapshotRegion and SnapshotWords records, SnapshotEnd.
#pragma once

#include <bit>
#include <cstdint>
#include <cstring>
#include <string_view>

#include "format/records.h"
#include "format/varint.h"

namespace memlog::format {

enum class SnapshotCause : uint8_t { exit, signal, period, call, outside };

/// What a snapshot lacks. SnapshotBegin::gaps is a set of these bits.
enum SnapshotGap : uint32_t {
  /// The heap has blocks that the log lacks: from before a fork or an attachment, or from a pause.
  gap_unknown_blocks = 1U << 0,
  gap_sampled = 1U << 1,         ///< The log has only a sample of the blocks, so no words were recorded.
  gap_registers = 1U << 2,       ///< A thread slept through it, and some of its registers are missing.
  gap_running_thread = 1U << 3,  ///< A thread could not be stopped, and may have moved pointers meanwhile.
  gap_cut_off = 1U << 4,         ///< Set by the reader: records are missing or damaged.
};

enum class RegionKind : uint8_t {
  /// The allocator's memory. Under another allocator than glibc's, also any anonymous memory that the tracer
  /// can't tell from that.
  heap,
  globals,        ///< A module's writable data.
  stack,          ///< A thread's, from its stack pointer up.
  thread_locals,  ///< With the C library's descriptor of the thread. Its tid is 0 if the thread has ended.
  registers,      ///< At made-up addresses, from `first_register_place` on.
  mapping,        ///< Memory that the program mapped for itself.
  loader,         ///< The dynamic loader's records.
  unused_stack,   ///< Below a stack pointer, or of a thread that has ended. It has no words.
  tracer,         ///< It has no words.
};

inline constexpr uint64_t first_register_place = uint64_t{1} << 60;

struct SnapshotBegin {
  uint64_t cause;
  uint64_t gaps;
  std::string_view name;  ///< What memlog_snapshot was given.
  uint64_t number;        ///< Among its process's, from 1.
  MEMLOG_RECORD(49, cause, gaps, name, number)
};

/// Regions come in ascending order, and don't overlap.
struct SnapshotRegion {
  uint64_t start;
  uint64_t size_bytes;
  uint64_t region_kind;
  uint64_t tid;
  std::string_view name;  ///< A thread's, or the kernel's for a mapping.
  MEMLOG_RECORD(50, start, size_bytes, region_kind, tid, name)
};

/// Words in ascending order of place, as a WordCoder that starts at `base_place` writes them.
struct SnapshotWords {
  uint64_t base_place;
  std::string_view words;
  MEMLOG_RECORD(51, base_place, words)
};

/// The next part of the account of which pages are resident.
struct Residency {
  std::string_view bytes;
  MEMLOG_RECORD(54, bytes)
};

struct SnapshotEnd {
  uint64_t record_count;  ///< Of the SnapshotRegions and SnapshotWords.
  uint64_t gaps;          ///< Those found since SnapshotBegin.
  uint64_t still_ns;      ///< How long the program stood still.
  MEMLOG_RECORD(53, record_count, gaps, still_ns)
};

inline constexpr size_t max_words_bytes = 32 << 10;

/// A word at `place` holds `value`, an address below 2^55.
///
///   ppppbnnn  [varint]  n bytes
///
/// p is the step from the previous place, in words, or 0 if a varint gives it. The bytes are the zigzag
/// difference of the value from its own place (b = 0), or from the last value that had b = 1, at first 0.
struct WordCoder {
  /// Both directions touch up to this much, whatever the word's size.
  static constexpr size_t room_bytes = 1 + max_varint_bytes + sizeof(uint64_t);

  uint64_t place = 0;
  uint64_t far_value = 0;

  [[gnu::always_inline]] uint8_t* put(uint8_t* out, uint64_t next_place, uint64_t value) {
    const uint64_t step = (next_place - place) / sizeof(uint64_t);
    place = next_place;
    const uint64_t near_code = zigzag(value - place);
    const bool is_far = near_code >= (uint64_t{1} << 32);
    const uint64_t code = is_far ? zigzag(value - far_value) : near_code;
    far_value = is_far ? value : far_value;
    const auto size_bytes = static_cast<unsigned>(71 - std::countl_zero(code | 1)) / 8;
    const bool is_short_step = step - 1 < 15;
    *out++ = static_cast<uint8_t>((is_short_step ? step << 4 : 0) | (is_far ? 8U : 0U) | size_bytes);
    if (!is_short_step) [[unlikely]]
      out = put_varint(out, step);
    std::memcpy(out, &code, sizeof code);
    return out + size_bytes;
  }

  /// Leaves the word's place in `place`. `in` must be followed by room_bytes that can be read. Null if the
  /// word is malformed.
  [[gnu::always_inline]] const uint8_t* get(const uint8_t* in, uint64_t& value) {
    const unsigned first = *in++;
    uint64_t step = first >> 4;
    if (step == 0) [[unlikely]] {
      in = get_varint(in, in + max_varint_bytes, step);
      if (in == nullptr) return nullptr;
    }
    place += step * sizeof(uint64_t);
    uint64_t code = 0;
    std::memcpy(&code, in, sizeof code);
    code &= (uint64_t{1} << (8 * (first & 7))) - 1;
    const bool is_far = (first & 8) != 0;
    value = (is_far ? far_value : place) + unzigzag(code);
    far_value = is_far ? value : far_value;
    return in + (first & 7);
  }
};

}  // namespace memlog::format
