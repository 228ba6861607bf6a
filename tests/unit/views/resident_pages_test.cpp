// The resident view's arithmetic against a model that goes byte by byte, and its decoder against damage.
#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "format/record_coding.h"
#include "views/resident/block_pages.h"
#include "views/resident/page_list.h"

namespace memlog {
namespace {

namespace entry = format::residency;

constexpr uint64_t page_bytes = 16;
constexpr uint64_t space_bytes = 40 * page_bytes;

std::vector<AddressSpan> random_spans(std::mt19937& random, uint64_t unit_bytes) {
  std::vector<AddressSpan> spans(random() % 12);
  for (AddressSpan& span : spans) {
    span.start = random() % (space_bytes / unit_bytes) * unit_bytes;
    span.end = std::min(span.start + random() % (100 / unit_bytes) * unit_bytes, space_bytes);
  }
  return spans;
}

bool holds(const std::vector<AddressSpan>& spans, uint64_t address) {
  return std::ranges::any_of(spans,
                             [&](AddressSpan span) { return span.start <= address && address < span.end; });
}

TEST(AddressSet, CountsAndSubtractsAsSingleAddressesWould) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<AddressSpan> first = random_spans(random, 1);
    const std::vector<AddressSpan> second = random_spans(random, 1);
    const AddressSet left = AddressSet(first).without(AddressSet(second));
    uint64_t count = 0;
    for (uint64_t address = 0; address < space_bytes; ++address) {
      count += holds(first, address) && !holds(second, address) ? 1 : 0;
      ASSERT_EQ(left.bytes_in({0, address + 1}), count) << trial;
    }
    EXPECT_EQ(left.bytes(), count);
  }
}

TEST(BlockPages, ChargeEveryUncoveredByteOfAHeldPageOnce) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 200; ++trial) {
    const std::vector<AddressSpan> pages = random_spans(random, page_bytes);
    const AddressSet resident(pages);
    BlockPages layout(resident, page_bytes);
    std::vector<AddressSpan> blocks;
    for (uint64_t start = random() % 40; start < space_bytes - 60;
         start = blocks.back().end + random() % 30) {
      blocks.push_back({start, start + 1 + random() % (trial % 2 == 0 ? 5 : 50)});
      layout.add(blocks.back());
    }

    uint64_t charged_bytes = 0;
    for (const AddressSpan block : blocks) {
      uint64_t resident_bytes = 0;
      for (uint64_t address = block.start; address < block.end; ++address)
        resident_bytes += holds(pages, address) ? 1 : 0;
      const ResidentUsage usage = layout.measure(block);
      ASSERT_EQ(usage.resident_bytes, resident_bytes);
      ASSERT_EQ(usage.untouched_bytes, block.end - block.start - resident_bytes);
      charged_bytes += usage.pinned_bytes;
    }
    uint64_t pinned_bytes = 0;
    for (uint64_t page = 0; page < space_bytes; page += page_bytes) {
      uint64_t covered_bytes = 0;
      for (uint64_t address = page; address < page + page_bytes; ++address)
        covered_bytes += holds(blocks, address) ? 1 : 0;
      if (covered_bytes != 0 && holds(pages, page)) pinned_bytes += page_bytes - covered_bytes;
    }
    EXPECT_EQ(charged_bytes, pinned_bytes);
    EXPECT_EQ(layout.pinned_bytes(), pinned_bytes);
  }
}

TEST(BlockPages, AnEmptyBlockPinsItsPage) {
  const AddressSet resident({{0, space_bytes}});
  BlockPages layout(resident, page_bytes);
  layout.add({32, 32});
  EXPECT_EQ(layout.measure({32, 32}).pinned_bytes, page_bytes);
}

template <class... Entries>
std::string coded(const Entries&... entries) {
  std::string bytes;
  const auto append = [&]<class Entry>(const Entry& next) {
    uint8_t room[256] = {Entry::kind};
    bytes.append(room, format::put_body(room + 1, next, format::body_bytes(next)));
  };
  (append(entries), ...);
  return bytes;
}

constexpr entry::Mapping ten_pages{160, 10 * page_bytes, entry::Mapping::lists_pages, 4 * page_bytes};

TEST(PageList, PlacesRunsInTheirMappingAndSkipsLaterKindsOfEntry) {
  const std::string bytes =
      coded(ten_pages, entry::Run{1, 2}, format::Mark{"new"}, entry::Run{3, 1}, entry::End{});
  const PageList list = decode_page_list(bytes, page_bytes).value();
  EXPECT_EQ(list.resident.bytes(), 48);
  EXPECT_EQ(list.resident.bytes_in({176, 208}) + list.resident.bytes_in({256, 272}), 48);
}

TEST(PageList, IsRefusedIfCutShortOrImpossible) {
  const std::string whole = coded(ten_pages, entry::Run{1, 2}, entry::End{});
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(decode_page_list(whole.substr(0, size), page_bytes)) << size;
  for (const entry::Run run :
       {entry::Run{9, 2}, entry::Run{0, 5}, entry::Run{UINT64_MAX, 1}, entry::Run{1, UINT64_MAX}})
    EXPECT_FALSE(decode_page_list(coded(ten_pages, run, entry::End{}), page_bytes));
  EXPECT_FALSE(decode_page_list(coded(entry::Mapping{0, 16, 0, 32}, entry::End{}), page_bytes));
}

}  // namespace
}  // namespace memlog
