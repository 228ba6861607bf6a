// Findings, churn, the moments and --since, on logs whose truth is plain from how they are written.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cmath>
#include <deque>
#include <functional>

#include "memlog/analysis.h"
#include "support/log_builder.h"

// A query names only what differs from the default.
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::ThrowsMessage;

class Story : public testing::Test {
 protected:
  uint64_t allocate(const char* tag, uint64_t size_bytes) {
    main_.scope(tag).allocate(next_address_ += 1 << 24, size_bytes);
    return next_address_;
  }
  void wait(Duration time) { log_.set_time(now_ += time); }

  /// A request each 10 ms, which also allocates something that it frees.
  void serve(int requests, const std::function<void(int)>& handle) {
    for (int i = 0; i < requests; ++i) {
      wait(10ms);
      main_.free(allocate("reply", 500));
      handle(i);
    }
  }

  Report report(const Query& query = {}) {
    if (!std::exchange(has_exited_, true)) main_.exit();
    return Analysis({log_.file()}).report(query);
  }

  std::vector<std::string> growers() {
    std::vector<std::string> rows;
    for (const Finding& finding : report().findings) {
      if (finding.kind == Finding::Kind::growing) rows.push_back(finding.row);
    }
    return rows;
  }

  static Usage usage_of(const Report& report, const std::string& name) {
    const auto row = std::ranges::find(report.rows, name, &Row::name);
    return row != report.rows.end() ? row->usage : Usage{};
  }

  LogBuilder log_;
  ThreadLog& main_ = log_.start_process();
  uint64_t next_address_ = 0;
  Duration now_{};
  bool has_exited_ = false;
};

using Growth = Story;

TEST_F(Growth, IsFoundPastStartUpPausesAndTeardown) {
  for (int i = 0; i < 5000; ++i) allocate("tables", 1000);
  std::vector<uint64_t> cache;
  for (int burst = 0; burst < 3; ++burst) {
    serve(100, [&](int /*request*/) { cache.push_back(allocate("cache", 1000)); });
    wait(1h);
  }
  for (const uint64_t block : cache) main_.free(block);
  ASSERT_THAT(growers(), ElementsAre("cache"));

  const Finding finding = report().findings.front();
  EXPECT_GT(finding.bytes, 280'000U);
  const Stretch stretch = finding.stretch.value_or(Stretch{});
  EXPECT_EQ(usage_of(report({.from = stretch.from, .to = stretch.to}), "cache").growth_bytes, finding.bytes);
}

TEST_F(Growth, IsNotAQueueThatLevelsOffOrACacheThatSaturates) {
  std::deque<uint64_t> queue;
  serve(400, [&](int request) {
    queue.push_back(allocate("queue", 1000));
    allocate("cache", static_cast<uint64_t>(10'000 * std::exp(-request / 100.0)));
    if (queue.size() <= 280) return;
    main_.free(queue.front());
    queue.pop_front();
  });
  EXPECT_THAT(growers(), IsEmpty());
}

TEST_F(Growth, IsNotAPhaseThatGivesItsMemoryBack) {
  std::vector<uint64_t> batch;
  serve(100, [&](int /*request*/) {
    for (int i = 0; i < 100; ++i) batch.push_back(allocate("batch", 1000));
  });
  for (const uint64_t block : batch) main_.free(block);
  serve(100, [](int /*request*/) {});
  EXPECT_THAT(growers(), IsEmpty());
}

TEST_F(Growth, IsFoundInOneArrayThatDoubles) {
  uint64_t array = allocate("history", 1000);
  serve(700, [&](int request) {
    if (std::has_single_bit(static_cast<unsigned>(request)))
      main_.free(std::exchange(array, allocate("history", 2000 * static_cast<uint64_t>(request))));
  });
  EXPECT_THAT(growers(), ElementsAre("history"));
}

using Churn = Story;

TEST_F(Churn, ABlockIsShortLivedUpToAHundredAllocationsLaterWhateverTheFilter) {
  for (const int later : {0, 100, 101}) {
    const uint64_t block = allocate("probe", 8);
    for (int i = 0; i < later; ++i) allocate("filler", 8);
    main_.free(block);
  }
  EXPECT_EQ(usage_of(report({.view = View::churn}), "probe").churn.short_lived, 2U);
  EXPECT_EQ(report({.view = View::churn, .tags = {"probe"}}).total.usage.churn.short_lived, 2U);
}

TEST_F(Churn, AStepReplacesASmallerBlockOfItsOwnStack) {
  uint64_t block = allocate("vector", 8);
  for (const uint64_t size_bytes : {16, 32, 32, 4})
    main_.free(std::exchange(block, allocate("vector", size_bytes)));
  allocate("other", 64);
  main_.free(block);
  const ChurnUsage churn = report({.view = View::churn}).total.usage.churn;
  EXPECT_THAT(churn, testing::FieldsAre(5, 2, 8 + 16, 32));
}

TEST_F(Churn, IsUnknownUnderSampling) {
  log_.header().sample_bytes = 512;
  main_.free(allocate("probe", 8));
  const Report sampled = report({.view = View::churn});
  EXPECT_FALSE(sampled.knows_churn);
  EXPECT_THAT(sampled.warnings, testing::Contains(HasSubstr("regrowth are unknown")));
}

using Moments = Story;

TEST_F(Moments, ThePeakIsExactToTheEventAndFollowsTheFilters) {
  const uint64_t first = allocate("first", 100);
  const uint64_t second = allocate("second", 200);
  main_.free(first).free(second);
  allocate("after", 50);
  EXPECT_EQ(report({.to = "peak"}).total.usage.live_bytes, 300U);
  EXPECT_EQ(report({.from = "peak"}).total.usage.growth_bytes, -250);
  EXPECT_EQ(report({.since = "peak"}).total.usage.peak_bytes, 50U);
  EXPECT_EQ(report({.to = "peak", .tags = {"after"}}).total.usage.live_bytes, 50U);
}

TEST_F(Moments, SharesAndTimesBeforeTheEndYieldToMarks) {
  for (int second = 1; second <= 10; ++second) {
    wait(1s);
    if (second == 9) main_.mark("25%");
    allocate("block", 10);
  }
  EXPECT_EQ(report({.from = "50%"}).from, 5s);
  EXPECT_EQ(report({.from = "-2s"}).total.usage.allocations, 3U);
  EXPECT_EQ(report({.from = "-1h", .to = "100%"}).total.usage.allocations, 10U);
  EXPECT_EQ(report({.from = "25%"}).from, 9s);
  EXPECT_THAT([&] { report({.from = "101%"}); }, ThrowsMessage<Error>(HasSubstr("no mark is named")));
}

TEST_F(Moments, SinceKeepsOnlyNewerBlocksAndMappings) {
  const uint64_t old_block = allocate("cache", 1000);
  allocate("cache", 2000);
  main_.record(format::Map{0x7000'0000, 4096, 0}).mark("ready").free(old_block);
  allocate("cache", 30);
  main_.free(allocate("cache", 4))
      .record(format::Map{0x8000'0000, 8192, 0})
      .record(format::Unmap{0x7000'0000, 4096});
  const Usage heap = report({.since = "ready"}).total.usage;
  EXPECT_THAT(std::tie(heap.allocations, heap.frees, heap.peak_bytes, heap.live_bytes),
              testing::FieldsAre(2, 1, 34, 30));
  EXPECT_EQ(report({.view = View::leaks, .since = "ready"}).total.usage.live_bytes, 30U);
  EXPECT_EQ(report({.view = View::mapped, .since = "ready"}).total.usage.peak_bytes, 8192U);
  EXPECT_THAT([&] { report({.since = "never"}); }, ThrowsMessage<Error>(HasSubstr("--since: no mark")));
}

}  // namespace
}  // namespace memlog::test
