// What a report reads of a log after its window.
#include "read/trace/skim.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <utility>

#include "memlog/analysis.h"
#include "read/trace/chunk_index.h"
#include "support/formatting.h"
#include "support/log_builder.h"
#include "support/programs.h"
#include "support/scratch.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;

/// Long enough that the reader, which runs ahead, skims most of it. The child lives from 50 to 70 ms.
void write_long_run(LogBuilder& log) {
  ThreadLog& parent = log.start_process({.pid = 1});
  ThreadLog* child = nullptr;
  for (uint64_t i = 0; i < 100'000; ++i) {
    log.set_time(1ms * (i / 1000));
    if (i == 50'000) child = &log.start_process({.pid = 2});
    if (i == 70'000) std::exchange(child, nullptr)->exit();
    ThreadLog& thread = child != nullptr && i % 5000 < 100 ? *child : parent;
    const uint64_t address = 16 * (i * i % 100'003);
    thread.allocate(address, i * i % 70'001).free(address);
  }
  parent.record(format::PoolAllocation{16, 1, 0, 0}).exit();
}

TEST(Skimming, StopsWhereDecodingWouldWithTheSameStamp) {
  std::mt19937_64 random(1);
  const auto any_below = [&](unsigned bits) { return random() % (uint64_t{1} << (random() % bits)); };
  for (int round = 0; round < 200; ++round) {
    const bool is_stamped = round % 2 == 1;
    // In some rounds all records are alike, so that a wrong guess never falls into step.
    const bool varies = round % 8 > 1;
    std::vector<uint8_t> bytes(1 << 20);
    uint8_t* out = bytes.data();
    format::HeapCoder coder;
    uint64_t stamp = 0;
    for (uint64_t i = 0, count = 1 + random() % 20'000; i < count; ++i) {
      uint8_t* const first = out++;
      const uint64_t address = 8 * (varies ? any_below(40) : i * 0x2448);
      *first = varies && random() % 2 == 0
                   ? coder.put_free(out, address)
                   : coder.put_allocation(out, address, varies ? any_below(20) : 1, 0);
      const uint64_t step = is_stamped ? (varies ? any_below(random() % 500 == 0 ? 40 : 14) : 0x49) : 0;
      if (is_stamped) out = format::put_varint(out, step);
      stamp += step;
    }
    *out = format::Mark::kind;
    std::fill(out + 1, out + 50'000, 0x40);
    uint64_t skimmed_stamp = 0;
    ASSERT_EQ(skip_short_records(bytes.data(), out + 50'000, is_stamped, skimmed_stamp) - out, 0) << round;
    ASSERT_EQ(skimmed_stamp, stamp) << round;
  }
}

TEST(EarlyWindow, StillTellsOfTheWholeRun) {
  const Scratch scratch;
  Query early;
  early.to = 1ms;
  for (const bool stamps : {false, true}) {
    LogBuilder log({.chunk_bytes = format::max_chunk_bytes, .stamps_every_event = stamps});
    write_long_run(log);
    for (const Path& file : {log.file(), scratch.write("packed", formatted("packed", log.file(), early))}) {
      const Report report = Analysis({file}).report(early);
      EXPECT_EQ(report.total.usage.allocations, 1000U);
      EXPECT_TRUE(report.complete && report.has_pools);
      EXPECT_EQ(report.duration, 99ms);
      ASSERT_EQ(report.processes.size(), 2U);
      EXPECT_EQ(report.processes[1].start, 50ms);
      EXPECT_EQ(report.processes[1].end, 70ms);
    }
    std::string damaged = log.bytes();
    damaged[damaged.find_last_not_of('\0', damaged.size() * 3 / 4)] ^= 1;
    EXPECT_TRUE(Analysis({scratch.write("damaged", damaged)}).report(early).lost_events);
  }
}

/// Processes take turns, in runs of any length. Some exit, and some are killed while others go on.
void write_busy_run(LogBuilder& log, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<std::pair<uint32_t, ThreadLog*>> running{{1, &log.start_process({.pid = 1})}};
  ThreadLog& parent = *running.front().second;
  uint32_t last_pid = 1;
  for (uint64_t i = 0; i < 80'000;) {
    ThreadLog& thread = *running[random() % running.size()].second;
    for (const uint64_t end = i + 1 + random() % (1U << random() % 12); i < end; ++i) {
      log.set_time(1us * (i / 50 * 50));
      thread.allocate(16 * (i + 1), 1 + i % 100).free(16 * (i + 1));
    }
    if (random() % 16 == 0) {
      ++last_pid;
      running.emplace_back(last_pid, &log.start_process({.pid = last_pid, .parent_pid = 1}));
    } else if (random() % 8 == 0 && running.size() > 1) {
      if (random() % 2 == 0) running.back().second->exit();
      parent.record(format::ChildKilled{running.back().first});
      running.pop_back();
    }
  }
  parent.exit();
}

TEST(RoutineChunks, ChangeNoReportByBeingSkipped) {
  Query early;
  early.to = 1ms;
  for (unsigned seed = 0; seed < 6; ++seed) {
    LogBuilder plain({.stamps_every_event = seed % 2 == 0});
    LogBuilder marked({.stamps_every_event = seed % 2 == 0, .marks_routine_chunks = true});
    write_busy_run(plain, seed);
    write_busy_run(marked, seed);
    EXPECT_EQ(formatted("json", marked.file(), early), formatted("json", plain.file(), early)) << seed;
  }
}

TEST(RoutineChunks, AreUnreadAfterTheWindowThoughALostOneIsNoticed) {
  const Scratch scratch;
  Query early;
  early.to = 1ms;
  LogBuilder log({.marks_routine_chunks = true});
  write_long_run(log);
  std::string bytes = log.bytes();
  const size_t late_chunk = bytes.size() * 7 / 8 / format::block_bytes * format::block_bytes;
  bytes[late_chunk + format::block_bytes / 2] ^= 1;
  EXPECT_TRUE(Analysis({scratch.write("changed", bytes)}).report().lost_events);
  const Report report = Analysis({scratch.write("changed", bytes)}).report(early);
  EXPECT_TRUE(report.complete && report.has_pools);
  EXPECT_EQ(report.duration, 99ms);

  std::fill_n(bytes.data() + late_chunk, format::block_bytes, '\0');
  EXPECT_TRUE(Analysis({scratch.write("wiped", bytes)}).report(early).lost_events);
}

TEST(RoutineChunks, AreThoseThatTheTracerMarks) {
  const Scratch scratch;
  run_ok(traced(scratch, {compile("tracer/steps.c"), "churn=100000", "threads=1", "churn=100000"}));
  const InputFile file(scratch / "memory.log");
  const ChunkIndex index(file);
  std::map<bool, size_t> counts;
  for (const StreamChunks& stream : index.streams()) {
    for (const ChunkPlace& place : std::span(stream.chunks).first(stream.chunks.size() - 1)) {
      Chunk chunk;
      chunk.load(file, place);
      bool is_routine = true;
      bool is_stamped = false;
      uint64_t stamp = 0;
      for (const uint8_t* at = chunk.begin(); at < chunk.end() && *at != 0;) {
        at = skip_short_records(at, chunk.end(), is_stamped, stamp);
        if (at == chunk.end() || *at == 0) break;
        const RecordBody body = body_of(at, chunk.end());
        if (*at == format::StampMode::kind) is_stamped = *body.begin != 0;
        is_routine &= format::is_routine(*at);
        at = body.end;
      }
      EXPECT_EQ(place.is_routine, is_routine) << place.sequence;
      ++counts[is_routine];
    }
  }
  EXPECT_GT(counts[true], 10U);
  EXPECT_GT(counts[false], 1U);
}

}  // namespace
}  // namespace memlog::test
