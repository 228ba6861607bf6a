#include "replay/block_table.h"

#include <gtest/gtest.h>

#include <random>
#include <unordered_map>

#include "views/parts/birth.h"

namespace memlog {
namespace {

using namespace std::chrono_literals;

/// How many threads and births a table's blocks have among them.
struct Variety {
  uint32_t threads;
  uint32_t births;

  [[nodiscard]] LiveBlock block(uint64_t size_bytes, uint64_t number) const {
    return {size_bytes, static_cast<SiteId>(number % BlockTable::max_sites),
            static_cast<ThreadId>(7 + number % threads), static_cast<uint32_t>(number % births)};
  }
};
constexpr Variety varieties[] = {{1, 1}, {3, 1}, {1, 1000}, {300'000, 3}};

/// Grows and shrinks a table and a standard map side by side, over addresses this far apart.
void expect_agreement(uint64_t stride, Variety variety) {
  BlockTable table;
  std::unordered_map<uint64_t, LiveBlock> truth;
  std::mt19937_64 random(stride);
  for (uint32_t i = 0; i < 40'000; ++i) {
    const uint64_t address = (random() % 3000) * stride - 64 * stride;
    const uint64_t inserts_in_ten = i / 10'000 % 2 == 0 ? 8 : 2;
    // Regions are well filled before the first block that differs.
    LiveBlock block = (i < 3000 ? varieties[0] : variety).block(random() >> (random() % 64), random());
    if (random() % 10 < inserts_in_ten) {
      ASSERT_EQ(table.insert(table.find(address), block), truth.emplace(address, block).second);
    } else {
      const auto expected = truth.extract(address);
      ASSERT_EQ(table.erase(table.find(address), block), !expected.empty());
      ASSERT_TRUE(expected.empty() || block == expected.mapped());
    }
  }
  std::unordered_map<uint64_t, LiveBlock> left;
  table.for_each(
      [&](uint64_t address, const LiveBlock& block) { EXPECT_TRUE(left.emplace(address, block).second); });
  EXPECT_TRUE(left == truth);
  EXPECT_EQ(table.count(), truth.size());
}

TEST(BlockTable, AgreesWithAStandardMapAtAnySpacing) {
  for (const uint64_t stride : {1ULL, 16ULL, 48ULL, 144ULL * 16, 4096ULL, 1ULL << 18, 1ULL << 52}) {
    SCOPED_TRACE(stride);
    for (const Variety variety : varieties) expect_agreement(stride, variety);
  }
}

TEST(BlockTable, FindsTheBusyRegionsOfAnyTwoArenasQuickly) {
  size_t slow_count = 0;
  for (uint64_t arena = 1; arena <= 40; ++arena) {
    BlockTable table;
    LiveBlock block{24};
    const std::array<uint64_t, 2> addresses{0x7f00'0000'0000, 0x7f00'0000'0000 + (arena << 26)};
    for (int i = 0; i < 2 * 8300; ++i) {
      ASSERT_TRUE(table.insert(table.find(addresses[i % 2]), block));
      ASSERT_TRUE(table.erase(table.find(addresses[i % 2]), block));
    }
    for (const uint64_t address : addresses) slow_count += table.find(address).cells == nullptr ? 1 : 0;
  }
  EXPECT_EQ(slow_count, 0U);
}

TEST(BlockTable, KeepsSizesAroundTheWidestThatAnEntryHolds) {
  BlockTable table;
  for (uint64_t size_bytes = (1 << 20) - 3; size_bytes < (1 << 20) + 3; ++size_bytes) {
    const LiveBlock block{size_bytes, static_cast<SiteId>(BlockTable::max_sites - 1)};
    ASSERT_TRUE(table.insert(table.find(0x1000), block));
    LiveBlock erased;
    ASSERT_TRUE(table.erase(table.find(0x1000), erased));
    EXPECT_EQ(erased, block);
  }
}

TEST(BlockTable, TakesUnder32BytesABlockThroughoutItsGrowth) {
  for (const Variety variety : varieties) {
    for (const uint64_t stride : {32, 48, 80, 336, 1040}) {
      BlockTable table;
      for (uint64_t blocks = 1; blocks <= 30'000; ++blocks) {
        table.insert(table.find(0x5555'0000'0000 + blocks * stride), variety.block(stride - 8, blocks));
        ASSERT_LT(table.memory_bytes(), 32 * std::max<uint64_t>(blocks, 1000)) << stride;
      }
    }
  }
}

TEST(BlockTable, GivesBackRegionsThatTheProgramHasLeft) {
  BlockTable table;
  LiveBlock block{24};
  for (uint64_t region = 0; region < 1000; ++region) {
    for (uint64_t i = 0; i < 500; ++i) table.insert(table.find((region << 18) + 32 * i), block);
    for (uint64_t i = 1; i < 500; ++i) table.erase(table.find((region << 18) + 32 * i), block);
  }
  // Keeping each region as large as it once was would take 8 MB.
  EXPECT_LT(table.memory_bytes(), 1'200'000U);
}

TEST(BlockTable, GivesBackBusyRegionsTooAndKeepsWhatIsLeftInThem) {
  constexpr uint64_t regions = 300;
  const auto survivor = [](uint64_t region) { return varieties[3].block(region << 13, region * 1001); };
  BlockTable table;
  LiveBlock block{24};
  for (uint64_t region = 0; region < regions; ++region) {
    table.insert(table.find((region << 18) + 16), survivor(region));
    for (int i = 0; i < 9000; ++i) {
      table.insert(table.find(region << 18), block);
      table.erase(table.find(region << 18), block);
    }
  }
  // With cells for each, they would take 58 MB.
  EXPECT_LT(table.memory_bytes(), 20'000'000U);
  for (uint64_t region = 0; region < regions; ++region) {
    ASSERT_FALSE(table.insert(table.find((region << 18) + 16), block));
    ASSERT_TRUE(table.erase(table.find((region << 18) + 16), block));
    EXPECT_EQ(block, survivor(region));
  }
}

TEST(Birth, KeepsMillisecondsForDaysAndSecondsForYears) {
  EXPECT_EQ(birth::time_of(birth::encode(240h + 7ms, true)), 240h + 7ms);
  EXPECT_LT(24h * 3650 - birth::time_of(birth::encode(24h * 3650, false)), 1s);
  EXPECT_NE(birth::encode(Duration::max(), true), birth::after_window);
}

}  // namespace
}  // namespace memlog
