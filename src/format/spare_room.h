// Where a log's next chunk goes. The launcher offers the room of the chunks that it has folded as spares on
// the board, so a log of bounded size is bounded in length too. Without a spare, the file grows: nobody
// waits.
#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>

#include "format/board.h"

namespace memlog::format {

/// The bytes [begin, end) of a log, in whole blocks.
struct Room {
  uint64_t begin = 0;
  uint64_t end = 0;

  [[nodiscard]] uint64_t size_bytes() const { return end - begin; }
};

/// A word of Board::spares. Writers take from its start; only the launcher fills one.
struct Spare {
  static constexpr uint64_t most_blocks = (1U << 24) - 1;
  static constexpr uint64_t block_mask = (uint64_t{1} << 40) - 1;

  uint64_t first_block : 40;
  uint64_t blocks : 24;

  static uint64_t word_of(Room room) {
    return std::bit_cast<uint64_t>(
        Spare{room.begin / block_bytes & block_mask, room.size_bytes() / block_bytes & most_blocks});
  }
  static Room room_in(uint64_t word) {
    const auto spare = std::bit_cast<Spare>(word);
    const uint64_t begin = uint64_t{spare.first_block} * block_bytes;
    return {begin, begin + uint64_t{spare.blocks} * block_bytes};
  }
};

/// Room of about `wanted_bytes`, a power of two, and at least `needed_bytes`. Empty if it would lie past
/// `max_bytes`.
inline Room claim_room(FileHeader& header, Board& board, uint64_t max_bytes, uint64_t needed_bytes,
                       uint64_t wanted_bytes) {
  // Chunks end on a multiple of their size, which lets the kernel cache them in large pages.
  const auto start_of = [&](Room free) {
    const uint64_t least_end = free.begin + std::max(needed_bytes, wanted_bytes / 2);
    const uint64_t end = std::min((least_end + wanted_bytes - 1) / wanted_bytes * wanted_bytes, free.end);
    return end >= free.begin + needed_bytes ? Room{free.begin, end} : Room{};
  };
  for (uint64_t& place : board.spares) {
    const std::atomic_ref spare(place);
    for (uint64_t word = spare.load(); start_of(Spare::room_in(word)).end != 0;) {
      const Room free = Spare::room_in(word);
      const Room room = start_of(free);
      if (spare.compare_exchange_weak(word, Spare::word_of({room.end, free.end}))) return room;
    }
  }
  const std::atomic_ref claimed_bytes(header.claimed_bytes);
  for (uint64_t begin = claimed_bytes.load();;) {
    const Room room = start_of({begin, max_bytes / block_bytes * block_bytes});
    if (room.end == 0 || claimed_bytes.compare_exchange_weak(begin, room.end)) return room;
  }
}

}  // namespace memlog::format
