// Programs whose allocations are known, and which are hard on a tracer.
#include <algorithm>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

/// Every file in programs/counted/ is a test. Its `// expect:` line gives its marker blocks and exit status.
class CountedProgram : public TracerTest, public ::testing::WithParamInterface<std::string> {
 protected:
  void SetUp() override {
    const Path source = "counted" / Path(GetParam());
    const Arguments truth = directive(source, "expect").value();
    const auto number = [&](size_t index) {
      return std::stoi(truth.at(index).substr(truth[index].find('=') + 1));
    };
    allocations = number(0);
    frees = number(1);
    status = number(2);
    command = {compile(source)};
    if (directive(source, "plugin")) command.push_back(compile_plugin(source));
  }

  Summary run_unharmed(const Environment& settings) {
    const Outcome outcome = run(traced(scratch, command, settings));
    EXPECT_EQ(outcome.status, status);
    EXPECT_EQ(outcome.err, "");
    return by_size();
  }

  void expect_exact(const Environment& settings) {
    const Summary summary = run_unharmed(settings);
    EXPECT_EQ(markers_in(summary).allocations, allocations);
    EXPECT_EQ(markers_in(summary).frees, frees);
    EXPECT_EQ(summary.total.unmatched_frees, 0);
    EXPECT_EQ(summary.complete, status != 128 + SIGKILL) << ::testing::PrintToString(summary.warnings);
  }

  Arguments command;
  int allocations = 0;
  int frees = 0;
  int status = 0;
};

TEST_P(CountedProgram, is_counted_exactly) { expect_exact({}); }

TEST_P(CountedProgram, is_unharmed_by_sampling) {
  EXPECT_EQ(run_unharmed({{"MEMLOG_SAMPLE", "64KiB"}}).total.unmatched_frees, 0);
}

TEST_P(CountedProgram, is_unharmed_while_paused) {
  EXPECT_EQ(run_unharmed({{"MEMLOG_PAUSED", "1"}}).total.allocations, 0);
}

Arguments counted_programs() {
  Arguments names;
  for (const auto& entry : std::filesystem::directory_iterator(source_path("tests/programs/counted"))) {
    names.push_back(entry.path().filename());
  }
  std::ranges::sort(names);
  return names;
}

INSTANTIATE_TEST_SUITE_P(All, CountedProgram, ::testing::ValuesIn(counted_programs()),
                         [](const auto& test) { return Path(test.param).stem().string(); });

using Counts = TracerTest;

TEST_F(Counts, hold_the_programs_blocks_and_none_of_the_tracers) {
  trace({compile("tracer/sizes.c")});
  const Summary summary = by_size();
  EXPECT_EQ(summary.total.allocations, 1004);
  EXPECT_EQ(summary.total.frees, 1003);
  EXPECT_EQ(summary.total.allocated_bytes, 1000 + 5000 + 1000 * 10 + 100'000);
  EXPECT_EQ(summary.total.live_bytes, 1000);
  EXPECT_EQ(summary.row("0").frees, 1);
}

TEST_F(Counts, catch_a_spike_of_microseconds) {
  trace({compile("tracer/sizes.c")});
  const Summary summary = by_size();
  EXPECT_EQ(summary.total.peak_bytes, 101'000);
  EXPECT_EQ(summary.row("100000").bytes_at_peak, 100'000);
}

TEST_F(Counts, hold_a_block_of_five_gibibytes) {
  const Outcome outcome = run(traced(scratch, {compile("tracer/huge_block.c")}));
  if (outcome.status == 77) GTEST_SKIP() << "needs 5 GiB of address space";
  EXPECT_EQ(by_size().total.peak_bytes, 5 * kibibyte * mebibyte);
}

TEST_F(Counts, hold_once_a_block_that_a_new_handler_made_room_for) {
  trace({compile("tracer/new_handler_reserve.cpp")});
  const Summary summary = by_size();
  EXPECT_EQ(summary.row(std::to_string(256 * mebibyte)).allocations, 8);
  EXPECT_THAT(summary.warnings, IsEmpty());
}

TEST_F(Counts, give_the_exact_peak_of_threads_and_of_processes_that_take_turns) {
  for (const Arguments& mode : {Arguments{}, Arguments{"processes"}}) {
    trace(Arguments{compile("tracer/take_turns.c")} + mode);
    const Summary summary = by_size();
    expect_whole(summary);
    EXPECT_EQ(summary.row("50000").allocations, 10'000);
    EXPECT_EQ(summary.row("50000").peak_bytes, 50'000);
    EXPECT_EQ(summary.row("50000").bytes_at_peak, 50'000);
    EXPECT_EQ(summary.row("30000").bytes_at_peak, 30'000);
  }
}

TEST_F(Counts, keep_their_order_while_the_sole_writer_changes) {
  trace({compile("tracer/uneven_turns.c"), "1000", "4000", "0"});
  const Summary summary = by_size();
  expect_whole(summary);
  EXPECT_EQ(summary.row("50000").allocations, 2000);
  EXPECT_EQ(summary.row("50000").peak_bytes, 50'000);
  EXPECT_EQ(markers_in(summary).peak_bytes, marker_bytes);
  EXPECT_EQ(markers_in(summary).bytes_at_peak, 0);
}

TEST_F(Counts, need_no_stamps_once_the_other_thread_has_stopped) {
  // Churning one block takes a byte an event, and a stamp would add another.
  constexpr int64_t events = 4'000'000;
  trace({compile("tracer/uneven_turns.c"), "2000", "8", std::to_string(events / 2)});
  EXPECT_LT(log_bytes(), events * 5 / 4);
}

TEST_F(Counts, are_not_doubled_by_an_allocator_that_calls_its_own_entry_points) {
  const Environment settings{{"LD_PRELOAD", tracer_then(compile_plugin("tracer/layered_allocator.c"))}};
  trace({compile("counted/c_entry_points.c")}, settings);
  expect_markers(1023);
  trace({compile("counted/new_delete_forms.cpp")}, settings);
  expect_markers(600);
}

class Interruption : public TracerTest {
 protected:
  void expect_exact_when_handlers(const std::string& action) {
    const Outcome outcome =
        trace({compile("tracer/interrupted.c"), action},
              {{"LD_PRELOAD", tracer_then(compile_plugin("tracer/reentrant_allocator.c"))}});
    const Summary summary = by_size();
    EXPECT_EQ(markers_in(summary).allocations, std::stoi(outcome.out));
    EXPECT_EQ(markers_in(summary).frees, std::stoi(outcome.out));
    EXPECT_THAT(summary.warnings, IsEmpty());
  }
};

TEST_F(Interruption, by_a_handler_that_allocates_loses_nothing) { expect_exact_when_handlers("allocate"); }

TEST_F(Interruption, by_a_handler_that_jumps_away_does_not_end_tracing) {
  expect_exact_when_handlers("jump");
}

TEST_F(Interruption, by_a_handler_that_forks_harms_neither_process) { expect_exact_when_handlers("fork"); }

using Plugins = TracerTest;

TEST_F(Plugins, loaded_in_turn_at_one_address_keep_their_own_names) {
  const std::string first = compile_plugin("tracer/named_plugin.c", {"-DNAME=first", "-DFRAME=200"});
  const std::string other = compile_plugin("tracer/named_plugin.c", {"-DNAME=other", "-DFRAME=9000"});
  trace({compile("tracer/load_plugins.c"), first, other, first, other, other});
  const Summary summary = summarize(scratch);
  EXPECT_EQ(summary.row("first").allocations, 200);
  EXPECT_EQ(summary.row("other").allocations, 300);
  EXPECT_EQ(summarize(scratch, {"--rule", "called = run"}).row("called").allocations, 500);
}

TEST_F(Plugins, may_bring_the_cpp_runtime_into_a_c_program) {
  const std::string plugin = compile_plugin("tracer/cpp_plugin.cpp");
  trace({compile("tracer/load_plugins.c"), plugin, plugin, plugin});
  expect_markers(12);
}

TEST_F(Plugins, may_each_carry_their_own_cpp_runtime) {
  const std::string own = compile_plugin("tracer/cpp_plugin.cpp", {"-static-libstdc++"});
  trace({compile("tracer/load_plugins.c"), own, compile_plugin("tracer/cpp_plugin.cpp"), own});
  expect_markers(12);
}

TEST_F(Plugins, that_bypass_preloaded_libraries_still_run) {
  const std::string plugin = compile_plugin("tracer/cpp_plugin.cpp");
  for (const char* open : {"-DOPEN(path)=dlopen(path, RTLD_NOW | RTLD_DEEPBIND)",
                           "-DOPEN(path)=dlmopen(LM_ID_NEWLM, path, RTLD_NOW)"}) {
    EXPECT_THAT(trace({compile("tracer/load_plugins.c", {open}), plugin}).out, HasSubstr("0x"));
    EXPECT_GT(summarize(scratch).total.allocations, 0);
  }
}

struct Allocator {
  std::string name;
  std::string library;
};

void PrintTo(const Allocator& allocator, std::ostream* stream) { *stream << allocator.library; }

class PreloadedAllocator : public TracerTest, public ::testing::WithParamInterface<Allocator> {
 protected:
  Environment settings{{"LD_PRELOAD", tracer_then(GetParam().library)}};
};

TEST_P(PreloadedAllocator, serves_the_program_and_each_block_counts_once) {
  const std::map<std::string, int> programs{
      {"c_entry_points.c", 1023},       {"new_delete_forms.cpp", 600}, {"aligned_new_forms.cpp", 600},
      {"cross_thread_free.c", 100'000}, {"tls_destructors.cpp", 1200}, {"fork_while_allocating.c", 31'001},
      {"spawn_children.c", 405}};
  for (const auto& [source, count] : programs) {
    SCOPED_TRACE(source);
    trace({compile("counted" / Path(source))}, settings);
    EXPECT_EQ(expect_markers(count).processes.at(0).allocator, GetParam().name);
  }
}

TEST_P(PreloadedAllocator, keeps_its_own_mappings_out_of_the_mapped_view) {
  trace({compile("counted/tls_destructors.cpp")}, settings);
  EXPECT_EQ(summarize(scratch).peak_mapped_bytes, 0);
  trace(steps({"keep=50000000", "thread-churn=10"}), settings);
  EXPECT_EQ(summarize(scratch).peak_mapped_bytes, 0);
}

INSTANTIATE_TEST_SUITE_P(All, PreloadedAllocator,
                         ::testing::Values(Allocator{"jemalloc", "libjemalloc.so.2"},
                                           Allocator{"tcmalloc", "libtcmalloc_minimal.so.4"},
                                           Allocator{"mimalloc", "libmimalloc.so"}),
                         [](const auto& test) { return test.param.name; });

class UntraceableHeap : public TracerTest {
 protected:
  void expect_an_explanation(const Outcome& outcome) {
    EXPECT_THAT(outcome.err, HasSubstr("memlog: "));
    const Summary summary = summarize(scratch);
    EXPECT_FALSE(summary.complete);
    EXPECT_THAT(summary.warnings, Contains(HasSubstr("heap can't be traced")));
  }
};

TEST_F(UntraceableHeap, of_an_executable_with_its_own_malloc_is_explained) {
  const Outcome outcome = run_ok(traced(scratch, {compile("tracer/own_malloc.c")}));
  EXPECT_EQ(outcome.out, "done\n");
  expect_an_explanation(outcome);
}

TEST_F(UntraceableHeap, behind_an_allocator_preloaded_first_is_explained) {
  const std::string preload = "libjemalloc.so.2 " + build_path("libmemlog.so").string();
  expect_an_explanation(run_ok(traced(scratch, steps({"churn=10"}), {{"LD_PRELOAD", preload}})));
}

TEST_F(UntraceableHeap, under_a_linked_in_sanitizer_is_explained) {
  const std::string program =
      compile("counted/new_delete_forms.cpp", {"-fsanitize=address", "-static-libasan"});
  expect_an_explanation(run_ok(traced(scratch, {program}, {{"ASAN_OPTIONS", "detect_leaks=0"}})));
}

TEST_F(UntraceableHeap, under_a_shared_sanitizer_does_not_stop_the_program) {
  const std::string program = compile("counted/new_delete_forms.cpp", {"-fsanitize=address"});
  const Outcome outcome = run(traced(scratch, {program}, {{"ASAN_OPTIONS", "detect_leaks=0"}}));
  ASSERT_EQ(outcome.status, 0) << outcome;
  // The tracer comes first here, so it may count the blocks. It must not report none in silence.
  if (markers_in(by_size()).allocations != 600) expect_an_explanation(outcome);
}

}  // namespace
}  // namespace memlog::test
