// Estimates from sampled logs, against the exact figures of the same run, over many seeds.
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "memlog/analysis.h"
#include "support/log_builder.h"

namespace memlog::test {
namespace {

constexpr uint64_t sample_bytes = 4096;
constexpr int seeds = 200;
constexpr uint64_t rounds = 300;

/// Each round allocates exactly two sampling gaps, so a sampler with fixed gaps would see only one tag.
struct Part {
  const char* tag;
  uint64_t size_bytes;
  uint64_t blocks;
  bool is_kept;
};
constexpr Part parts[] = {{"large", 5120, 1, true}, {"medium", 512, 4, false}, {"small", 64, 16, true}};

void write_run(LogBuilder& log, uint64_t seed) {
  log.header().sample_bytes = sample_bytes;
  ThreadLog& main = log.start_process();
  std::mt19937_64 random(seed);
  std::exponential_distribution<double> gap(1.0 / sample_bytes);
  double bytes_to_next = gap(random);
  uint64_t address = 0x1000;
  for (uint64_t round = 0; round < rounds; ++round) {
    if (round == rounds / 3) main.mark("a third");
    for (const Part& part : parts) {
      for (uint64_t i = 0; i < part.blocks; ++i, address += 16) {
        bytes_to_next -= static_cast<double>(part.size_bytes);
        if (bytes_to_next < 0) {
          bytes_to_next = gap(random);
          main.scope(part.tag).allocate(address, part.size_bytes);
        }
        if (!part.is_kept) main.free(address);
      }
    }
  }
  main.exit();
}

/// One figure's estimates, and the errors that came with them.
class Estimates {
 public:
  void add(uint64_t estimate, double error) {
    values_.push_back(static_cast<double>(estimate));
    errors_.push_back(error);
  }

  void expect_centred_on(uint64_t exact) const {
    const auto count = static_cast<double>(values_.size());
    double bias = 0;
    double spread = 0;
    double claimed = 0;
    for (size_t i = 0; i < values_.size(); ++i) {
      const double miss = values_[i] - static_cast<double>(exact);
      bias += miss / count;
      spread += miss * miss / count;
      claimed += errors_[i] * errors_[i] / count;
    }
    EXPECT_LT(std::abs(bias), 4 * std::sqrt(spread / count)) << "the estimates are biased";
    EXPECT_NEAR(std::sqrt(claimed / spread), 1, 0.2) << "the stated error is not the real one";
  }

 private:
  std::vector<double> values_;
  std::vector<double> errors_;
};

const Row& row_named(const Report& report, std::string_view name) {
  for (const Row& row : report.rows) {
    if (row.name == name) return row;
  }
  throw std::runtime_error("no row is named " + std::string(name));
}

TEST(Sampling, EstimatesAreUnbiasedAndTheirErrorsAreTrue) {
  std::map<std::string, std::pair<Estimates, uint64_t>> figures;
  const auto note = [&](const std::string& name, uint64_t estimate, double error, uint64_t exact) {
    figures[name].first.add(estimate, error);
    figures[name].second = exact;
  };
  Query leaks_query;
  leaks_query.view = View::leaks;
  Query window_query;
  window_query.from = "a third";
  window_query.top = 1;

  for (int seed = 0; seed < seeds; ++seed) {
    LogBuilder log;
    write_run(log, seed);
    Analysis analysis({log.file()});
    const Report heap = analysis.report();
    const Report leaks = analysis.report(leaks_query);
    const Report window = analysis.report(window_query);
    ASSERT_EQ(heap.sample_bytes, sample_bytes);
    ASSERT_EQ(heap.total.unmatched_frees, 0U);
    ASSERT_EQ(heap.total.usage.temporary, 0U);

    for (const Part& part : parts) {
      const std::string tag = part.tag;
      const uint64_t blocks = rounds * part.blocks;
      const Row& row = row_named(heap, tag);
      note(tag + " count", row.usage.allocations, row.error.value().allocations, blocks);
      note(tag + " bytes", row.usage.allocated_bytes, row.error->allocated_bytes, blocks * part.size_bytes);
      if (!part.is_kept) {
        ASSERT_EQ(row.usage.live_bytes + row.usage.live_blocks, 0U);
        continue;
      }
      note(tag + " peak", row.usage.peak_bytes, row.error->peak_bytes, blocks * part.size_bytes);
      const Row& leak = row_named(leaks, tag);
      note(tag + " leaked", leak.usage.live_bytes, leak.error.value().live_bytes, blocks * part.size_bytes);
    }
    note("live", heap.total.usage.live_bytes, heap.total.error.value().live_bytes, rounds * (5120 + 1024));
    note("window", window.total.usage.allocated_bytes, window.total.error.value().allocated_bytes,
         200 * 8192);
    const Row& other = row_named(window, "other");
    note("other", other.usage.live_bytes, other.error.value().live_bytes, rounds * 1024);
  }
  for (const auto& [name, figure] : figures) {
    SCOPED_TRACE(name);
    figure.first.expect_centred_on(figure.second);
  }
}

TEST(Sampling, MappingsAndPoolObjectsStayExact) {
  LogBuilder log;
  log.header().sample_bytes = 1 << 20;
  log.start_process().record(format::Map{0x1000, 100, 0}).record(format::PoolAllocation{0x1000, 100, 0, 0});
  for (const View view : {View::mapped, View::pools}) {
    Query query;
    query.view = view;
    const Report report = Analysis({log.file()}).report(query);
    EXPECT_EQ(report.total.usage.live_bytes, 100U);
    EXPECT_FALSE(report.total.error);
    EXPECT_EQ(report.sample_bytes, 1U << 20) << "the heap's peak beside them is still an estimate";
  }
}

}  // namespace
}  // namespace memlog::test
