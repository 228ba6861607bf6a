// Logs that are cut off, damaged, newer than the reader or past its limits.
#include <algorithm>
#include <cstring>
#include <utility>

#include "support/command.h"
#include "unit/read/reading.h"

namespace memlog::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr size_t block = format::block_bytes;
constexpr size_t records = sizeof(format::ChunkHeader);

/// One thread, with the addresses 8, 16 and 24 in a chunk each.
std::string three_chunks(LogStyle style = {}) {
  LogBuilder log(style);
  log.start_process().allocate(8, 1).start_chunk().allocate(16, 1).start_chunk().allocate(24, 1).exit();
  return log.bytes();
}

template <class Write>
std::string refusal_of_log(Write write) {
  LogBuilder log;
  write(log.start_process());
  return refusal_of({log.file()});
}

TEST(Cut, AtAnyByteGivesWhatIsWholeAndAWarning) {
  const std::string bytes = three_chunks();
  const Scratch scratch;
  const Path file = scratch.write("log", bytes);
  size_t most = 3;
  for (size_t size = bytes.size() - 1; size > 0; size -= size % block > 200 && size % block < 4000 ? 97 : 1) {
    std::filesystem::resize_file(file, size);
    const Pass pass = read_pass({file});
    ASSERT_LE(pass.heap().size(), std::exchange(most, pass.heap().size()));
    ASSERT_GE(most, (size - std::min<size_t>(size, 200)) / block) << size;
    ASSERT_THAT(pass.summary.warnings.at(0), HasSubstr("cut off after " + std::to_string(size)));
    ASSERT_THAT(pass.warnings(), testing::Not(HasSubstr("damaged")));
    ASSERT_TRUE(pass.summary.lost_events);
  }
}

TEST(Cut, IsNotSuspectedOfAChunkThatWasClaimedAndNeverStarted) {
  std::string bytes = three_chunks();
  const uint64_t claimed_bytes = bytes.size() + 2 * block;
  std::memcpy(&bytes[offsetof(format::FileHeader, claimed_bytes)], &claimed_bytes, sizeof claimed_bytes);
  EXPECT_TRUE(read_bytes(bytes).summary.complete);
  bytes.insert(2 * block, block, '\0');
  bytes[2 * block + 5] = 0x10;  // A header that never got its magic.
  const Pass pass = read_bytes(bytes);
  EXPECT_THAT(pass.heap(), ElementsAre(8, 16, 24));
  EXPECT_TRUE(pass.summary.complete) << pass.warnings();
}

TEST(Damage, ToAnyByteOfAChunkCostsThatChunkAlone) {
  for (size_t offset = 0; offset < records + 3; ++offset) {
    if (offset / 4 == offsetof(format::ChunkHeader, continued) / 4) continue;
    std::string bytes = three_chunks();
    bytes[2 * block + offset] ^= 0x55;
    const Pass pass = read_bytes(bytes);
    ASSERT_THAT(pass.heap(), ElementsAre(8, 24)) << offset;
    ASSERT_THAT(pass.summary.warnings, ElementsAre(HasSubstr("damaged at byte 8192: the events of 1 chunk")));
    ASSERT_TRUE(pass.summary.lost_events);
  }
}

TEST(Damage, ThatWipesAChunkIsNoticedWhereverItIs) {
  for (const size_t chunk : {1U, 2U, 3U}) {
    const Pass pass = read_bytes(three_chunks().replace(chunk * block, block, block, '\0'));
    EXPECT_EQ(pass.heap().size(), 2U);
    EXPECT_THAT(pass.warnings(), HasSubstr("1 chunk are lost"));
  }
}

TEST(Damage, ToALargeChunksHeaderIsSkippedBlockByBlock) {
  std::string bytes = three_chunks({.chunk_bytes = 16 * block});
  std::fill_n(&bytes[17 * block], 16 * block, 'x');
  EXPECT_THAT(read_bytes(bytes).heap(), ElementsAre(8, 24));
}

TEST(Damage, InAnUnsealedChunkKeepsTheRecordsBeforeIt) {
  for (const std::string& junk : {std::string("\x0f\xff\xff\xff\x7f"), std::string(20'000, '\0') + "\x40",
                                  ThreadLog::encoded(format::Time{UINT64_MAX})}) {
    LogBuilder log({.chunk_bytes = 8 * block, .seals_last_chunks = false});
    log.start_process().allocate(8, 1).raw(junk).allocate(16, 1);
    const Pass pass = read_pass({log.file()});
    EXPECT_THAT(pass.heap(), ElementsAre(8));
    EXPECT_THAT(pass.warnings(), HasSubstr("damaged at byte 4096"));
  }
}

TEST(Damage, MakesTheIdsThatItTookUnknown) {
  LogBuilder log;
  auto& main = log.start_process().start_chunk();
  const uint32_t lost_stack = main.stack({5});
  const uint32_t lost_name = main.name("lost");
  main.start_chunk().allocate(8, 1, lost_stack).record(format::Scope{main.name("kept", lost_name)});
  main.allocate(16, 1, main.stack({7}));
  const Scratch scratch;
  LogSet logs({scratch.write("log", log.bytes().replace(2 * block, 1, "x"))});
  const Pass pass = read_pass(logs);
  EXPECT_THAT(lines_of(pass, logs.catalog()), ElementsAre("start", "allocate @8 1", "allocate @16 1 ?/kept"));
  EXPECT_EQ(pass.events[1].site, SiteId::unknown);
  EXPECT_NE(logs.catalog().sites[pass.events[2].site].stack, StackId::empty);
}

TEST(Damage, ToTheFilesHeaderCostsNoChunk) {
  const Pass pass = read_bytes(three_chunks().replace(offsetof(format::FileHeader, sample_bytes), 1, "x"));
  EXPECT_THAT(pass.heap(), ElementsAre(8, 16, 24));
  EXPECT_THAT(pass.summary.warnings, ElementsAre(HasSubstr("damaged header")));
}

TEST(Damage, ByARepeatedChunkCountsNothingTwice) {
  const std::string bytes = three_chunks();
  const Pass pass = read_bytes(bytes + bytes);
  EXPECT_THAT(pass.heap(), ElementsAre(8, 16, 24));
  EXPECT_TRUE(pass.summary.lost_events);
}

TEST(Versions, NewerOnesAreRefused) {
  const Scratch scratch;
  EXPECT_THAT(refusal_of({scratch.write("a", "memlog heap trace, format version 12. Anything.")}),
              HasSubstr("a: its format version, 12, is newer"));
  LogBuilder log;
  log.header().version = 3;
  EXPECT_THAT(refusal_of({log.file()}), HasSubstr("version, 3, is newer"));
}

TEST(Limits, AreAllowedAndOneMoreIsRefused) {
  for (const size_t over : {0U, 1U}) {
    const auto expected = [&](const char* cause) { return HasSubstr(over == 0 ? "(accepted)" : cause); };
    EXPECT_THAT(refusal_of_log([&](ThreadLog& main) { main.name(std::string(1024 + over, 'x')); }),
                expected("memory.log: a name or path is longer than the limit of 1024 bytes"));
    EXPECT_THAT(refusal_of_log([&](ThreadLog& main) {
                  main.record(format::Exec{1, std::string(4096 + over, 'x')});
                }),
                expected("limit of 4096 bytes"));
    EXPECT_THAT(refusal_of_log([&](ThreadLog& main) { main.stack(std::vector<uint64_t>(1024 + over, 5)); }),
                expected("limit of 1024 frames"));
    EXPECT_THAT(refusal_of_log([&](ThreadLog& main) { main.allocate(8, (1ULL << 48) + over); }),
                expected("limit of 256 TiB"));
    EXPECT_THAT(
        refusal_of_log([&](ThreadLog& main) { main.record(format::Time{3653 * 86'400'000'000'000 + over}); }),
        expected("limit of 10 years"));
  }
}

TEST(Limits, HugeClaimsCostNeitherMemoryNorTime) {
  LogBuilder log;
  auto& main = log.start_process();
  main.record(format::Stack{UINT64_MAX, 0, "\x02"}).record(format::Name{1ULL << 40, 0, "far"});
  main.record(format::Thread{UINT64_MAX, 1, "far"}).allocate(8, 123, UINT32_MAX).exit();
  log.header().stream_count = log.header().thread_count = log.header().process_count = UINT32_MAX;
  const Path file = log.file();
  std::filesystem::resize_file(file, uint64_t{1} << 40);
  const Outcome outcome = run(
      {{"sh", "-c", R"(ulimit -v 262144; exec "$0" --format json "$1")", build_path("memlog-report"), file}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::ContainsRegex("\"peak_bytes\": *123"));
}

}  // namespace
}  // namespace memlog::test
