// A packed log must answer every question as the log that it was made from does.
#include <random>
#include <sstream>
#include <utility>

#include "read/packed/block_encoder.h"
#include "read/packed/preface.h"
#include "support/formatting.h"
#include "support/programs.h"
#include "support/tracing.h"
#include "unit/read/reading.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::HasSubstr;

/// Few addresses and sizes, so that blocks are alike, overwritten, freed by other threads and freed twice.
void write_anything(LogBuilder& log, uint32_t seed, int event_count) {
  std::mt19937 random(seed);
  const auto below = [&](uint64_t count) { return random() % count; };
  std::vector<ThreadLog*> threads = {&log.start_process({.pid = 1}),
                                     &log.start_process({.pid = 2, .forked = true})};
  for (uint32_t tid = 10; tid < 20; ++tid) threads.push_back(&threads[tid % 2]->start_thread(tid, "worker"));
  for (ThreadLog* thread : threads) {
    thread->record(format::Module{1000, 100, 1000, 0, 0, "id", "/absent/lib.so"}).name("Node");
    for (uint64_t frame = 1001; frame <= 1003; ++frame) thread->stack({frame, 5000});
  }
  auto time = 0ns;
  for (int i = 0; i < event_count; ++i) {
    if (i == event_count / 2) threads[0]->mark("half");
    ThreadLog& thread = *threads[below(below(2) == 0 ? 1 : threads.size())];
    const uint64_t address = 16 * (1 + below(40));
    switch (below(24)) {
      case 0: log.set_time(time += below(3) * 700us); break;
      case 1: thread.scope(below(2) == 0 ? "" : "a/b"); break;
      case 2: thread.record(format::PoolAllocation{address, below(3), below(4), below(2)}); break;
      case 3: thread.record(format::PoolFree{address}); break;
      case 4: thread.record(format::Map{address * 256, 4096 * (1 + below(3)), below(4)}); break;
      case 5: thread.record(format::Unmap{address * 256, 4096}); break;
      case 6: thread.record(format::ScopeBegin{0, 1, 0}).record(format::CpuSample{below(4), 1000}); break;
      case 7: thread.record(format::SpanEnd{0, 0}).record(format::Rss{below(100'000)}); break;
      default:
        below(2) == 0 ? thread.free(address)
                      : thread.allocate(address, below(3), static_cast<uint32_t>(below(4)));
    }
  }
  threads[1]->exit();
  log.set_time(time + 10ms);
  threads[0]->allocate(8, 1);
}

std::vector<Query> many_queries() {
  std::vector<Query> queries;
  for (const View view : {View::heap, View::mapped, View::pools, View::leaks, View::spans, View::cpu}) {
    Query query;
    query.view = view;
    query.stacks_per_row = Query::all_stacks;
    queries.push_back(query);
    query.to = "half";
    if (view <= View::leaks) query.by = GroupBy::thread;
    queries.push_back(query);
    query.from = *std::exchange(query.to, std::nullopt);
    query.threads = {"worker"};
    queries.push_back(query);
  }
  return queries;
}

TEST(Packed, GivesTheSameReportsOfRandomLogs) {
  const Scratch scratch;
  for (uint32_t seed = 1; seed <= 4; ++seed) {
    LogBuilder log;
    log.header().sample_bytes = seed == 1 ? 64 : 0;
    write_anything(log, seed, 3000);
    const Path original = log.file();
    const Path packed = scratch.write("packed", formatted("packed", original));
    for (const Query& query : many_queries()) {
      ASSERT_EQ(formatted("json", packed, query), formatted("json", original, query));
    }
    ASSERT_EQ(formatted("nit", packed), formatted("nit", original));
    ASSERT_TRUE(formatted("packed", packed) == read_file(packed));
  }
}

TEST(Packed, OfNitTextGivesTheSameReport) {
  const Scratch scratch;
  const Path text = scratch.write("nit", "# 1\n+\t8\tA\n+\t9\t?\n# 250\n-\t8\tA\n-\t5\tB\n");
  EXPECT_EQ(formatted("json", scratch.write("packed", formatted("packed", text))), formatted("json", text));
}

/// Over a million distinct sizes, which is several blocks and more shapes than are remembered at once.
class LongPacked : public testing::Test {
 protected:
  static constexpr uint64_t count = 1'100'000;

  static const std::string& bytes() {
    static const std::string packed = [] {
      std::string text;
      for (uint64_t size = 1; size <= count; ++size)
        text.append("+\t").append(std::to_string(size)).append("\tA\n");
      const Scratch scratch;
      return formatted("packed", scratch.write("nit", text + "+\t7\tA\n+\t7\tA\n"));
    }();
    return packed;
  }

  Report report_of(const std::string& log) { return Analysis({scratch_.write("packed", log)}).report(); }

  Scratch scratch_;
};

TEST_F(LongPacked, KeepsEveryEvent) {
  const Report report = report_of(bytes());
  EXPECT_EQ(report.total.usage.allocated_bytes, count * (count + 1) / 2 + 14);
  EXPECT_TRUE(report.complete);
}

TEST_F(LongPacked, CutOrDamagedGivesWhatComesBeforeAndAWarning) {
  for (const size_t size :
       {size_t{8}, size_t{40}, size_t{70}, size_t{120}, size_t{500}, bytes().size() - 1}) {
    const Report report = report_of(bytes().substr(0, size));
    EXPECT_THAT(report.warnings, Contains(HasSubstr("cut off after " + std::to_string(size))));
    EXPECT_TRUE(report.lost_events);
  }
  std::string damaged = bytes();
  damaged.back() ^= 1;
  const Report report = report_of(damaged);
  EXPECT_THAT(report.warnings, Contains(HasSubstr("is damaged at byte")));
  const uint64_t kept = report.total.usage.allocations;
  EXPECT_GT(kept, 0U);
  EXPECT_EQ(report.total.usage.allocated_bytes, kept * (kept + 1) / 2);
}

TEST(Packed, ANewerVersionAndHugeClaimsAreRefused) {
  const Scratch scratch;
  EXPECT_THAT(refusal_of({scratch.write("a", "memlog packed trace, format version 3.")}),
              HasSubstr("3, is newer"));
  std::ostringstream log;
  packed::write_start(log, {});
  packed::Compressor compressor(log);
  std::string preface("\4\1\0\0\0", 5);
  packed::append_varint(preface, uint64_t{1} << 40);
  compressor.write(preface);
  compressor.finish();
  EXPECT_THAT(refusal_of({scratch.write("b", log.str())}), HasSubstr("b: it claims more than the limit"));
}

TEST(Packed, WithAnEventBeforeItsProcessStartsIsDamaged) {
  Catalog catalog;
  catalog.embedded.problems[ModuleId::none] = {};
  catalog.threads.add({catalog.processes.add({}), 1, "main"});
  std::ostringstream log;
  packed::write_start(log, {});
  packed::Compressor compressor(log);
  compressor.write(packed::encode_preface({}, catalog, catalog.embedded));
  packed::BlockEncoder encoder(compressor);
  encoder.add_allocation(ThreadId{}, false, {.size_bytes = 8});
  encoder.finish();
  compressor.finish();
  const Pass pass = read_bytes(log.str());
  EXPECT_TRUE(pass.events.empty());
  EXPECT_THAT(pass.warnings(), HasSubstr("is damaged"));
}

TEST(Packed, NamesFunctionsAndLinesWithTheProgramGone) {
  const Scratch scratch;
  std::filesystem::copy_file(compile("read/sample.c", {"-pthread"}), scratch / "sample");
  run_ok(traced(scratch, {scratch / "sample"}));
  const std::vector<Arguments> questions = {{"--stacks"},
                                            {"--by", "line"},
                                            {"--view", "leaks", "--stacks"},
                                            {"--rule", "mine = */sample.c", "--rule", "unused = nothing"},
                                            {"--format", "folded"}};
  const auto answers = [&](const std::string& log) {
    std::string all;
    for (const Arguments& question : questions) {
      Arguments arguments = {log};
      if (question.front() != "--format") arguments.insert(arguments.end(), {"--format", "json"});
      arguments.insert(arguments.end(), question.begin(), question.end());
      all += run_ok(report_command(scratch, arguments)).out;
    }
    return all;
  };
  const std::string before = answers("memory.log");
  run_ok(report_command(scratch, {"-o", "memory.packed"}));
  std::filesystem::remove(scratch / "sample");
  EXPECT_THAT(before, HasSubstr("keep_blocks"));
  EXPECT_EQ(answers("memory.packed"), before);
  EXPECT_THAT(answers("memory.log"), testing::Not(HasSubstr("keep_blocks")));
}

}  // namespace
}  // namespace memlog::test
