// Each record's place depends on the one before, so a single walk waits a dozen cycles for every record.
// Several lanes walk at once instead, from guessed places. A wrong guess soon falls into step with the true
// records, and a lane's work counts only if the lane before it arrives exactly where it started.
#include "read/trace/skim.h"

#include <algorithm>
#include <array>
#include <cstddef>

#include "format/varint.h"

namespace memlog {
namespace {

/// By a record's first byte, as format/heap_events.h lays it out: its length without its stamp, or 0 unless
/// it is short.
constexpr std::array<uint8_t, 256> short_bytes = [] {
  std::array<uint8_t, 256> lengths{};
  for (unsigned first = 0x40; first < 0x100; ++first) {
    const unsigned body = first < 0x80 ? first >> 3 & 7 : (first >> 4 & 7) + (first >> 2 & 3) + (first & 3);
    lengths[first] = static_cast<uint8_t>(1 + body);
  }
  return lengths;
}();

/// As many as there are registers for.
template <bool is_stamped>
constexpr size_t lanes_for = is_stamped ? 6 : 8;
constexpr ptrdiff_t least_leap_bytes = 4096;
/// Long stamps and changes of the writer stop lanes often, which wastes the work of those after them.
template <bool is_stamped>
constexpr ptrdiff_t most_lane_bytes = is_stamped ? 1024 : 4096;
/// Of a short record without a stamp.
constexpr ptrdiff_t longest_bytes = std::ranges::max(short_bytes);
constexpr int steps_to_fall_in = 24;

struct Lane {
  const uint8_t* at = nullptr;
  uint64_t stamp = 0;

  /// Without a branch. It stays at a record that isn't short or has a long stamp, and once it is at `bound`.
  template <bool is_stamped>
  [[gnu::always_inline]] void step(const uint8_t* bound) {
    size_t length = short_bytes[*at];
    if constexpr (is_stamped) {
      const size_t low = at[length];
      const size_t high = at[length + 1] & (0 - (low >> 7));
      const size_t moves = 0 - static_cast<size_t>((length != 0) & (high < 0x80) & (at < bound));
      stamp += ((low & 0x7f) | high << 7) & moves;
      at += (length + 1 + (low >> 7)) & moves;
    } else {
      at += length & (0 - static_cast<size_t>(at < bound));
    }
  }
};

/// Takes the steps that can't carry any lane past its bound, which then need no check.
template <size_t lane_count>
void sprint(std::array<Lane, lane_count>& lanes, const std::array<const uint8_t*, lane_count + 1>& starts) {
  for (const uint8_t* before = nullptr; lanes[0].at != before;) {
    before = lanes[0].at;
    ptrdiff_t room_bytes = PTRDIFF_MAX;
    for (size_t i = 0; i < lane_count; ++i) room_bytes = std::min(room_bytes, starts[i + 1] - lanes[i].at);
    for (ptrdiff_t steps = room_bytes / longest_bytes; steps > 0; --steps) {
#pragma GCC unroll 8
      for (Lane& lane : lanes) lane.at += short_bytes[*lane.at];
    }
  }
}

template <bool is_stamped>
const uint8_t* leap(const uint8_t* at, const uint8_t* end, uint64_t& stamp) {
  constexpr size_t lane_count = lanes_for<is_stamped>;
  const ptrdiff_t lane_bytes = std::min(most_lane_bytes<is_stamped>, (end - at) / ptrdiff_t{lane_count + 1});
  std::array<const uint8_t*, lane_count + 1> starts{at};
  for (size_t i = 1; i <= lane_count; ++i) starts[i] = at + static_cast<ptrdiff_t>(i) * lane_bytes;
  for (int step = 0; step < steps_to_fall_in; ++step) {
    for (size_t i = 1; i < lane_count; ++i) {
      Lane guess{starts[i]};
      guess.step<is_stamped>(starts[lane_count]);
      starts[i] = guess.at + (guess.at == starts[i] ? 1 : 0);
    }
  }

  std::array<Lane, lane_count> lanes;
  for (size_t i = 0; i < lane_count; ++i) lanes[i].at = starts[i];
  if (!is_stamped) sprint(lanes, starts);
  for (const uint8_t* before = nullptr; lanes[0].at != before;) {
    before = lanes[0].at;
#pragma GCC unroll 8
    for (size_t i = 0; i < lane_count; ++i) lanes[i].template step<is_stamped>(starts[i + 1]);
  }

  for (size_t i = 0; i < lane_count && at == starts[i]; ++i) {
    for (const uint8_t* before = nullptr; lanes[i].at != before;) {
      before = lanes[i].at;
      lanes[i].template step<is_stamped>(starts[i + 1]);
    }
    at = lanes[i].at;
    stamp += lanes[i].stamp;
  }
  return at;
}

}  // namespace

const uint8_t* skip_short_records(const uint8_t* at, const uint8_t* end, bool is_stamped, uint64_t& stamp) {
  // Where general records are frequent, a leap would only stop at the first.
  constexpr int steps_before_leap = 16;
  for (int steps = 1; at < end && short_bytes[*at] != 0; ++steps) {
    if (steps % steps_before_leap == 0 && end - at >= least_leap_bytes) {
      at = is_stamped ? leap<true>(at, end, stamp) : leap<false>(at, end, stamp);
      continue;
    }
    at += short_bytes[*at];
    if (!is_stamped) continue;
    uint64_t step = 0;
    at = format::get_varint(at, end, step);
    if (at == nullptr) return nullptr;
    stamp += step;
  }
  return at > end ? nullptr : at;
}

}  // namespace memlog
