// The live heap by itself: its addresses and its pages.
#include "replay/live_heap.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "read/log_set.h"
#include "support/log_builder.h"
#include "support/scratch.h"

namespace memlog::test {
namespace {

using Lines = std::vector<std::string>;

std::vector<Event> events_of(LogSet& logs) {
  std::vector<Event> events;
  logs.read(
      [&](std::span<const Event> batch, double) { events.insert(events.end(), batch.begin(), batch.end()); });
  return events;
}

TEST(LiveHeap, KnowsTheAddressOfEachKindOfBlock) {
  LogBuilder log;
  ThreadLog& main = log.start_process();
  main.allocate(0x7f00'0000'1010, 24).allocate(0x20, 5 << 20).allocate(0x30, 1).free(0x30);
  main.record(format::PoolAllocation{0x1003, 7, 0, 0});
  main.record(format::Map{0x8000, 0x3000, 0}).record(format::Unmap{0x8000, 0x1000});
  LogSet logs({log.file()});
  const std::vector<Event> events = events_of(logs);
  LiveHeap heap(logs.catalog());
  Listener nobody;
  heap.feed(events, nobody);

  Lines blocks;
  for (const MemoryKind kind : memory_kinds) {
    heap.for_each_block({}, kind, [&](uint64_t address, const Block& block) {
      blocks.push_back(fmt::format("{}: {:x} {}", index_of(kind), address, block.bytes));
    });
  }
  EXPECT_THAT(blocks, testing::UnorderedElementsAre("0: 7f0000001010 24", "0: 20 5242880", "1: 1003 7",
                                                    "2: 9000 8192"));
}

/// Maps, shares and protects pages at random, and follows each page by itself.
class RandomPages {
 public:
  RandomPages(ThreadLog& log, unsigned seed) : log_(log), random_(seed) {}

  void step() {
    const uint64_t first = 1 + random_() % 24;
    const uint64_t count = 1 + random_() % 8;
    const uint64_t address = first * page_bytes;
    const uint64_t size_bytes = count * page_bytes;
    const uint64_t choice = random_() % 5;
    const Page shown{random_() % 3, random_() % 8, choice == 0};
    if (choice <= 1 && shown.object != 0) log_.record(format::Share{shown.object, shown.index * page_bytes});
    if (choice == 0) log_.record(format::Map{address, size_bytes, 0});
    if (choice == 1) log_.record(format::Reserve{address, size_bytes});
    if (choice == 2) log_.record(format::Commit{address, size_bytes, 0});
    if (choice == 3) log_.record(format::Decommit{address, size_bytes});
    if (choice == 4) log_.record(format::Unmap{address, size_bytes});
    for (uint64_t i = 0; i < count; ++i) {
      if (choice <= 1)
        pages_[first + i] = {shown.object, (shown.object != 0 ? shown.index : first) + i, shown.is_usable};
      if (choice >= 2 && pages_.contains(first + i)) pages_[first + i].is_usable = choice == 2;
      if (choice == 4) pages_.erase(first + i);
    }
  }

  [[nodiscard]] uint64_t live_bytes() const {
    std::set<std::pair<uint64_t, uint64_t>> distinct;
    for (const auto& [number, page] : pages_) {
      if (page.is_usable) distinct.emplace(page.object, page.index);
    }
    return distinct.size() * page_bytes;
  }

 private:
  static constexpr uint64_t page_bytes = 4096;
  struct Page {
    uint64_t object;
    uint64_t index;
    bool is_usable;
  };

  ThreadLog& log_;
  std::mt19937_64 random_;
  std::map<uint64_t, Page> pages_;
};

TEST(LiveHeap, HoldsEachPageThatCanBeTouchedOnce) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    LogBuilder log;
    RandomPages pages(log.start_process(), seed);
    for (unsigned steps = 0; steps <= seed / 3; ++steps) pages.step();
    LogSet logs({log.file()});
    const std::vector<Event> events = events_of(logs);
    LiveHeap heap(logs.catalog());
    Listener nobody;
    heap.feed(events, nobody);
    uint64_t live_bytes = 0;
    heap.for_each_block({}, MemoryKind::mapped,
                        [&](uint64_t /*address*/, const Block& block) { live_bytes += block.bytes; });
    EXPECT_EQ(live_bytes, pages.live_bytes()) << seed;
  }
}

}  // namespace
}  // namespace memlog::test
