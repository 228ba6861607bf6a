#include "replay/block_table.h"

#include <gtest/gtest.h>

#include <random>
#include <set>
#include <tuple>
#include <unordered_map>

#include "replay/birth.h"

namespace memlog {
namespace {

using namespace std::chrono_literals;

/// Grows and shrinks a table and a standard map side by side, over addresses this far apart.
void expect_agreement(uint64_t stride, bool keeps_births) {
  BlockTable table(keeps_births);
  std::unordered_map<uint64_t, LiveBlock> truth;
  std::mt19937_64 random(stride);
  for (uint32_t i = 0; i < 40'000; ++i) {
    const uint64_t address = (random() % 3000) * stride - 64 * stride;
    const uint64_t inserts_in_ten = i / 10'000 % 2 == 0 ? 8 : 2;
    LiveBlock block{random() >> (random() % 64), static_cast<uint32_t>(random() % BlockTable::max_origins),
                    i};
    if (random() % 10 < inserts_in_ten) {
      ASSERT_EQ(table.insert(address, block.size_bytes, block.origin, block.birth),
                truth.emplace(address, block).second);
    } else if (const auto expected = truth.extract(address)) {
      block = table.erase(address);
      ASSERT_EQ(block.size_bytes, expected.mapped().size_bytes);
      ASSERT_EQ(block.origin, expected.mapped().origin);
    } else {
      ASSERT_FALSE(table.erase(address).exists());
    }
  }
  std::multiset<std::tuple<uint64_t, uint32_t, uint32_t>> left;
  std::multiset<std::tuple<uint64_t, uint32_t, uint32_t>> expected;
  table.for_each([&](const LiveBlock& block) { left.emplace(block.size_bytes, block.origin, block.birth); });
  for (const auto& [address, block] : truth)
    expected.emplace(block.size_bytes, block.origin, keeps_births ? block.birth : 0);
  EXPECT_EQ(left, expected);
}

TEST(BlockTable, AgreesWithAStandardMapAtAnySpacing) {
  for (const uint64_t stride : {1ULL, 16ULL, 48ULL, 144ULL * 16, 4096ULL, 1ULL << 18, 1ULL << 52}) {
    SCOPED_TRACE(stride);
    expect_agreement(stride, false);
    expect_agreement(stride, true);
  }
}

TEST(BlockTable, KeepsSizesAroundTheWidestThatAnEntryHolds) {
  BlockTable table;
  for (uint64_t size_bytes = (1 << 20) - 3; size_bytes < (1 << 20) + 3; ++size_bytes) {
    ASSERT_TRUE(table.insert(0x1000, size_bytes, BlockTable::max_origins - 1, 0));
    const LiveBlock block = table.erase(0x1000);
    EXPECT_EQ(block.size_bytes, size_bytes);
    EXPECT_EQ(block.origin, BlockTable::max_origins - 1);
  }
}

TEST(BlockTable, TakesUnder32BytesABlockThroughoutItsGrowth) {
  for (const bool keeps_births : {false, true}) {
    for (const uint64_t stride : {32, 48, 80, 336, 1040}) {
      BlockTable table(keeps_births);
      for (uint64_t blocks = 1; blocks <= 30'000; ++blocks) {
        table.insert(0x5555'0000'0000 + blocks * stride, stride - 8, 0, 0);
        ASSERT_LT(table.memory_bytes(), 32 * std::max<uint64_t>(blocks, 1000)) << stride;
      }
    }
  }
}

TEST(BlockTable, GivesBackRegionsThatTheProgramHasLeft) {
  BlockTable table;
  for (uint64_t region = 0; region < 1000; ++region) {
    for (uint64_t i = 0; i < 500; ++i) table.insert((region << 18) + 32 * i, 24, 0, 0);
    for (uint64_t i = 1; i < 500; ++i) table.erase((region << 18) + 32 * i);
  }
  // Keeping each region as large as it once was would take 8 MB.
  EXPECT_LT(table.memory_bytes(), 1'200'000U);
}

TEST(Birth, KeepsMillisecondsForDaysAndSecondsForYears) {
  EXPECT_EQ(birth::time_of(birth::encode(240h + 7ms, true)), 240h + 7ms);
  EXPECT_LT(24h * 3650 - birth::time_of(birth::encode(24h * 3650, false)), 1s);
  EXPECT_NE(birth::encode(Duration::max(), true), birth::after_window);
}

}  // namespace
}  // namespace memlog
