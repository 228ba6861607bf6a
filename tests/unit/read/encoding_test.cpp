// The exact bytes of format version 1, at each edge where a field changes its width.
#include <gmock/gmock.h>

#include <array>
#include <numeric>
#include <vector>

#include "format/checksum.h"
#include "format/heap_events.h"

namespace memlog::format {
namespace {

using Bytes = std::vector<uint8_t>;

constexpr HeapCoder before{.address = 0x10'0000, .size_bytes = 0xab'cdef, .stack = 0x1'0000};

/// A reader takes the byte after a record for the next one's first, so all that follows must stay zero.
template <class Put>
Bytes record_of(Put put) {
  std::array<uint8_t, short_record_room_bytes> room{};
  HeapCoder coder = before;
  uint8_t* end = room.data() + 1;
  room[0] = put(coder, end);
  EXPECT_THAT(Bytes(end, room.data() + room.size()), ::testing::Each(0));
  return {room.data(), end};
}

Bytes free_of(int64_t words_on) {
  return record_of(
      [=](HeapCoder& coder, uint8_t*& out) { return coder.put_free(out, before.address + 8 * words_on); });
}

Bytes allocation_of(int64_t words_on, uint32_t size_bytes, int32_t stacks_on) {
  return record_of([=](HeapCoder& coder, uint8_t*& out) {
    return coder.put_allocation(out, before.address + 8 * words_on, size_bytes, before.stack + stacks_on);
  });
}

TEST(ShortRecords, OfFreesKeepThreeBitsInTheFirstByte) {
  EXPECT_EQ(free_of(0), (Bytes{0x40}));
  EXPECT_EQ(free_of(-4), (Bytes{0x47}));
  EXPECT_EQ(free_of(4), (Bytes{0x48, 0x01}));
  EXPECT_EQ(free_of(-1024), (Bytes{0x4f, 0xff}));
  EXPECT_EQ(free_of(1024), (Bytes{0x50, 0x00, 0x01}));
  EXPECT_EQ(free_of(int64_t{1} << 52), (Bytes{0x78, 0, 0, 0, 0, 0, 0, 0x04}));
}

TEST(ShortRecords, OfAllocationsLeaveOutWhatRepeats) {
  EXPECT_EQ(allocation_of(0, before.size_bytes, 0), (Bytes{0x80}));
  EXPECT_EQ(allocation_of(-128, before.size_bytes, 0), (Bytes{0x90, 0xff}));
  EXPECT_EQ(allocation_of(128, before.size_bytes, 0), (Bytes{0xa0, 0x00, 0x01}));
  EXPECT_EQ(allocation_of(0, before.size_bytes, -128), (Bytes{0x81, 0xff}));
  EXPECT_EQ(allocation_of(0, before.size_bytes, 128), (Bytes{0x82, 0x00, 0x01}));
  EXPECT_EQ(allocation_of(0, before.size_bytes, 0x8000), (Bytes{0x83, 0x00, 0x00, 0x01}));
}

TEST(ShortRecords, OfAllocationsGiveANewSizeOneToThreeBytes) {
  EXPECT_EQ(allocation_of(0, 0, 0), (Bytes{0x84, 0x00}));
  EXPECT_EQ(allocation_of(0, 0xff, 0), (Bytes{0x84, 0xff}));
  EXPECT_EQ(allocation_of(0, 0x100, 0), (Bytes{0x88, 0x00, 0x01}));
  EXPECT_EQ(allocation_of(int64_t{1} << 52, 0xff'ffff, -0x1'0000),
            (Bytes{0xff, 0, 0, 0, 0, 0, 0, 0x20, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01}));
}

TEST(Checksums, AreThoseOfVersion1) {
  std::array<uint8_t, 100> bytes{};
  std::iota(bytes.begin(), bytes.end(), uint8_t{0});
  const std::vector<std::pair<size_t, uint32_t>> known = {
      {0, 0},           {1, 0x6539bc57},  {31, 0x0fea2ef3}, {32, 0x366f3a4a},
      {33, 0x23026cd7}, {64, 0x0253d18f}, {100, 0xbd3684f6}};
  for (const auto& [size_bytes, checksum] : known) EXPECT_EQ(checksum_of(bytes.data(), size_bytes), checksum);
}

}  // namespace
}  // namespace memlog::format
