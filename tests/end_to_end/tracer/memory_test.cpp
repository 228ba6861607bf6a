// Memory beyond the heap: the program's mappings, its RSS, and what the tracer itself takes.
#include <cmath>
#include <sstream>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

using Mappings = TracerTest;

TEST_F(Mappings, are_followed_through_partial_unmaps_moves_and_failures) {
  constexpr int64_t unit_bytes = 64 * kibibyte;
  const std::map<std::string, int64_t> live_units{{"kept", 3},
                                                  {"released", 0},
                                                  {"holed", 6},
                                                  {"grown", 20},
                                                  {"after_failures", 7},
                                                  {"moved_over_another", 2},
                                                  {"covered_by_a_file", 3}};
  for (const char* sample : {"", "512KiB"}) {
    trace({compile("tracer/mappings.c")}, {{"MEMLOG_SAMPLE", sample}});
    const Summary summary = summarize(scratch, {"--view", "mapped"});
    EXPECT_EQ(summary.rows.size(), live_units.size()) << ::testing::PrintToString(summary.row_names());
    for (const auto& [name, units] : live_units)
      EXPECT_EQ(summary.row(name).live_bytes, units * unit_bytes) << name;
    EXPECT_EQ(summary.row("released").peak_bytes, 5 * unit_bytes);
    EXPECT_EQ(summary.peak_mapped_bytes, 41 * unit_bytes);
  }
}

TEST_F(Mappings, count_only_pages_that_can_be_touched_and_shared_ones_once) {
  constexpr int64_t unit_bytes = 64 * kibibyte;
  const std::map<std::string, int64_t> live_units{{"committed_twice_over", 3},
                                                  {"committed_with_a_key", 4},
                                                  {"guarded", 5},
                                                  {"mapped_over", 6},
                                                  {"moved_while_reserved", 7},
                                                  {"mirrored_memfd", 9},
                                                  {"two_memfds", 10},
                                                  {"named_shared_memory", 11},
                                                  {"zeros", 12},
                                                  {"segments", 13}};
  trace({compile("tracer/reservations.c")});
  run_ok(report_command(scratch, {"--format", "packed", "-o", "packed.log"}));
  for (const char* log : {"memory.log", "packed.log"}) {
    const Summary summary = summarize(scratch, {"--view", "mapped", log});
    expect_whole(summary);
    EXPECT_EQ(summary.rows.size(), live_units.size()) << ::testing::PrintToString(summary.row_names());
    for (const auto& [name, units] : live_units)
      EXPECT_EQ(summary.row(name).live_bytes, units * unit_bytes) << name;
    EXPECT_EQ(summary.row("mirrored_memfd").peak_bytes, 10 * unit_bytes);
    EXPECT_EQ(summary.peak_mapped_bytes, (80 + 14) * unit_bytes);
  }
}

using Reservations = TracerTest;

TEST_F(Reservations, are_memory_once_a_forked_child_commits_them) {
  trace({compile("tracer/commits_after_fork.c")});
  EXPECT_EQ(summarize(scratch).peak_mapped_bytes, (1 + 3) * mebibyte);
}

class Footprint : public TracerTest {
 protected:
  struct Resident {
    int64_t anonymous_bytes = 0;
    int64_t all_bytes = 0;
  };

  static Resident resident_in(const Outcome& outcome) {
    Resident resident;
    EXPECT_TRUE(std::istringstream(outcome.out) >> resident.anonymous_bytes >> resident.all_bytes);
    return resident;
  }

  void expect_small_with(int threads, int stack_bits) {
    const Arguments command{compile("tracer/many_stacks.c"), std::to_string(threads),
                            std::to_string(stack_bits)};
    const Resident bare = resident_in(run_ok({.arguments = command}));
    const Resident traced = resident_in(trace(command));
    const int64_t allowed_bytes = 16 * mebibyte + threads * (256 * kibibyte);
    EXPECT_LE(traced.anonymous_bytes - bare.anonymous_bytes, allowed_bytes);
    // Besides, each thread has one chunk of the log mapped.
    EXPECT_LE(traced.all_bytes - bare.all_bytes, allowed_bytes + (threads + 1) * mebibyte);

    const Summary summary = by_size();
    EXPECT_EQ(summary.row("8").live_blocks, int64_t{threads} << stack_bits);
    EXPECT_NEAR(summary.peak_rss_bytes, bare.all_bytes, 2 * mebibyte) << "RSS leaves out the tracer's pages";
  }
};

TEST_F(Footprint, is_bounded_with_half_a_million_live_blocks_and_stacks) { expect_small_with(1, 19); }

TEST_F(Footprint, is_bounded_with_many_threads_that_have_many_stacks) { expect_small_with(32, 13); }

TEST_F(Footprint, does_not_grow_with_the_log) {
  const Outcome brief = trace(steps({"churn=1000"}));
  const Outcome lengthy = trace(steps({"churn=10000000"}));
  ASSERT_GT(log_bytes(), 16 * mebibyte);
  EXPECT_LT(lengthy.peak_rss_bytes, brief.peak_rss_bytes + 4 * mebibyte);
}

using Sampling = TracerTest;

TEST_F(Sampling, estimates_a_periodic_pattern_without_bias) {
  constexpr int runs = 20;
  constexpr double gap_bytes = 64 * kibibyte;
  const std::string program = compile("tracer/periodic.c");
  std::map<int, std::vector<double>> estimates;
  double live_bytes = 0;
  for (int round = 0; round < runs; ++round) {
    trace({program}, {{"MEMLOG_SAMPLE", "64KiB"}});
    const Summary summary = by_size();
    expect_whole(summary);
    EXPECT_EQ(summary.row("67108864").allocations, 1);
    for (const int size : {96, 1000, 3000}) {
      estimates[size].push_back(static_cast<double>(summary.row(std::to_string(size)).allocated_bytes));
    }
    live_bytes += static_cast<double>(summary.total.live_bytes) / runs;
  }
  // The samples are a Poisson process, so this is six standard errors of the mean.
  const auto tolerance = [&](double truth) { return 6 * std::sqrt(truth * gap_bytes / runs); };
  for (const auto& [size, values] : estimates) {
    double mean = 0;
    for (const double value : values) mean += value / runs;
    EXPECT_NEAR(mean, size * 1e5, tolerance(size * 1e5)) << size;
    EXPECT_NE(std::ranges::min(values), std::ranges::max(values)) << "each run has its own seed";
  }
  EXPECT_NEAR(live_bytes, 1e7, tolerance(1e7));
}

TEST_F(Sampling, does_not_favour_the_first_allocation_of_a_thread_or_a_child) {
  constexpr double truth = 2000.0 * marker_bytes;
  for (const Arguments& work : {Arguments{"threads=2000"}, Arguments{"churn=1", "fork=2000", "churn=1"}}) {
    trace(steps(work), {{"MEMLOG_SAMPLE", "32KiB"}});
    EXPECT_NEAR(markers_in(by_size()).allocated_bytes, truth, 6 * std::sqrt(truth * 32 * kibibyte))
        << work[0];
  }
}

TEST_F(Sampling, sees_the_free_of_every_sample_whichever_thread_makes_it) {
  trace({compile("counted/cross_thread_realloc.c")}, {{"MEMLOG_SAMPLE", "64KiB"}});
  const Figures markers = markers_in(by_size());
  EXPECT_GT(markers.allocations, 0);
  EXPECT_EQ(markers.live_bytes, 0);
}

TEST_F(Sampling, makes_the_log_much_smaller) {
  const std::string program = compile("tracer/periodic.c");
  trace({program});
  const int64_t whole_bytes = log_bytes();
  trace({program}, {{"MEMLOG_SAMPLE", "512KiB"}});
  EXPECT_LT(log_bytes(), whole_bytes / 20);
}

}  // namespace
}  // namespace memlog::test
