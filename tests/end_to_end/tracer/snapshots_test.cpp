// Taking snapshots: every trigger, root and allocator, with nothing called lost that isn't, and no harm done.
#include <nlohmann/json.hpp>

#include <deque>
#include "end_to_end/tracer/snapshot_reading.h"
#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

using format::SnapshotCause;
using ::testing::AllOf;
using ::testing::Each;
using ::testing::Field;
using ::testing::Ge;
using ::testing::Le;
using ::testing::SizeIs;

const Environment at_exit{{"MEMLOG_SNAPSHOT", "exit"}};

class Snapshots : public TracerTest {
 protected:
  [[nodiscard]] std::vector<SeenSnapshot> seen(const std::string& log = "memory.log") const {
    return snapshots_in(scratch / log);
  }

  /// As the product reports it.
  [[nodiscard]] int64_t unreachable_bytes(const Arguments& arguments = {}) const {
    return report_json(scratch, Arguments{"--view", "leaks"} + arguments).at("total").at("unreachable_bytes");
  }

  Outcome trace_case(const std::string& name, const Environment& settings = at_exit) {
    return trace({compile("snapshot/cases.c"), name}, settings);
  }

  void expect_one_block_lost() const {
    EXPECT_THAT(seen(), ElementsAre(Field(&SeenSnapshot::lost, ElementsAre(7001))));
    EXPECT_EQ(unreachable_bytes(), 7001);
  }

  /// Returns how many there are.
  [[nodiscard]] size_t expect_nothing_lost(SnapshotCause cause) const {
    const std::vector<SeenSnapshot> all = seen();
    for (const SeenSnapshot& one : all) {
      EXPECT_EQ(one.snapshot->cause, cause);
      EXPECT_TRUE(one.snapshot->has_all_words());
      EXPECT_THAT(one.lost, IsEmpty()) << one;
    }
    EXPECT_EQ(unreachable_bytes(), 0);
    expect_whole(summarize(scratch));
    return all.size();
  }
};

/// The parameter is the allocator's library.
class OnAllocator : public Snapshots, public ::testing::WithParamInterface<std::string> {
 protected:
  [[nodiscard]] static Environment settings(const std::string& when) {
    return {{"LD_PRELOAD", tracer_then(GetParam())}, {"MEMLOG_SNAPSHOT", when}};
  }
};

TEST_P(OnAllocator, EveryKindOfRootHoldsItsBlockAndNothingElseDoes) {
  trace({compile("snapshot/roots.c")}, settings("exit"));
  const std::vector<SeenSnapshot> all = seen();
  ASSERT_THAT(all, SizeIs(2));
  EXPECT_EQ(all[0].snapshot->name, "held");
  EXPECT_EQ(all[1].snapshot->cause, SnapshotCause::exit);
  EXPECT_THAT(all, Each(Field(&SeenSnapshot::lost, ElementsAre(7001, 7002, 7003, 7004, 7005))));
  EXPECT_EQ(unreachable_bytes(), 5 * 7003);
  EXPECT_EQ(unreachable_bytes({"--at", "held"}), 5 * 7003);

  run_ok(report_command(scratch, {"-o", "run.packed"}));
  EXPECT_EQ(unreachable_bytes({"run.packed"}), 5 * 7003);
  EXPECT_EQ(unreachable_bytes({"run.packed", "--at", "held"}), 5 * 7003);
}

TEST_P(OnAllocator, FindsAtLeast99PercentOfTheLeaksPlantedInChurn) {
  trace({compile("snapshot/churns.c")}, settings("exit"));
  const std::vector<uint64_t> lost = seen().at(0).lost;
  EXPECT_GE(lost.size(), 4950U);
  EXPECT_EQ(std::ranges::count_if(lost, [](uint64_t size_bytes) { return size_bytes % 2 == 0; }), 0);
  // A report also counts the words in a block's padding, so it may find a few less.
  EXPECT_THAT(report_json(scratch, {"--view", "leaks"})["total"].at("unreachable_blocks").get<size_t>(),
              AllOf(Ge(4950U), Le(lost.size())));
}

TEST_P(OnAllocator, SLOW_NothingIsLostInSnapshotsOfBusyThreads) {
  const size_t count = GetParam() == "libc.so.6" ? 200 : 30;
  trace({compile("snapshot/hands_around.c"), "call", std::to_string(count)}, settings("manual"));
  EXPECT_EQ(expect_nothing_lost(SnapshotCause::call), count);
}

INSTANTIATE_TEST_SUITE_P(Allocators, OnAllocator,
                         ::testing::Values("libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                           "libmimalloc.so.2"),
                         [](const auto& library) {
                           return library.param.substr(3, library.param.find('.') - 3);
                         });

TEST_F(Snapshots, AProgramCanCallForThemWithNoSetting) {
  trace({compile("snapshot/hands_around.c"), "call", "30"});
  const std::vector<SeenSnapshot> all = seen();
  EXPECT_THAT(all, SizeIs(30));
  // Without a setting the hooks don't time waits, so a thread in epoll_wait can't be held. The snapshot says
  // so.
  for (const SeenSnapshot& one : all) {
    const bool has_gap = (one.snapshot->gaps & (format::gap_running_thread | format::gap_registers)) != 0;
    EXPECT_TRUE(one.lost.empty() || has_gap) << one;
  }
}

TEST_F(Snapshots, ASignalTakesOneOfBusyThreads) {
  trace({compile("snapshot/hands_around.c"), "signal", "30"}, {{"MEMLOG_SNAPSHOT", "USR1"}});
  // The kernel merges a signal with one that is still pending.
  EXPECT_THAT(expect_nothing_lost(SnapshotCause::signal), AllOf(Ge(1U), Le(30U)));
}

TEST_F(Snapshots, APeriodTakesThemOfBusyThreads) {
  trace({compile("snapshot/hands_around.c"), "wait", "150"}, {{"MEMLOG_SNAPSHOT", "10ms"}});
  EXPECT_GE(expect_nothing_lost(SnapshotCause::period), 2U);
}

TEST_F(Snapshots, ASignalReachesAnIdleProgramWhichSleepsOn) {
  Background program(traced(scratch, {compile("snapshot/cases.c"), "idle"}, {{"MEMLOG_SNAPSHOT", "USR1"}}));
  program.wait_for_output("ready");
  for (const size_t count : {1, 2}) {
    program.send(SIGUSR1);
    program.wait_until([&] {
      const std::vector<SeenSnapshot> all = seen();
      return all.size() == count && all.back().snapshot->has_all_words();
    });
  }
  EXPECT_EQ(program.stop(SIGKILL).status, 128 + SIGKILL);
  EXPECT_THAT(seen(), Each(Field(&SeenSnapshot::lost, ElementsAre(7001))));
}

TEST_F(Snapshots, AKilledProgramIsNotToldToTakeOneAtExit) {
  run(traced(scratch, {"sh", "-c", "kill -TERM $$"}, at_exit));
  EXPECT_THAT(report_json(scratch, {"--view", "holders"}).at("snapshot_notes").dump(),
              AllOf(HasSubstr("--snapshot USR1"), Not(HasSubstr("--snapshot exit"))));
}

TEST_F(Snapshots, AReportOffersThoseOfTheProcessThatHasMost) {
  trace({compile("snapshot/cases.c"), "child_then_named"}, at_exit);
  EXPECT_THAT(run_ok(report_command(scratch, {"--view", "leaks"})).out, HasSubstr("for --at     1 (warm)"));
}

TEST_F(Snapshots, NoCallThatSleepsFailsOrEndsEarly) {
  std::deque<Background> programs;
  for (const Arguments& calls : {Arguments{"usleep", "nanosleep", "clock_nanosleep", "poll", "ppoll"},
                                 {"select", "pselect", "epoll_wait", "epoll_pwait", "sigtimedwait"},
                                 {"sem_timedwait", "futex", "timed_socket", "pause", "sigsuspend"},
                                 {"write", "recv_all", "interrupted_poll", "interrupted_read"}}) {
    for (const Arguments& first : {Arguments{}, {"threaded"}}) {
      const std::string log = std::to_string(programs.size()) + ".log";
      programs.emplace_back(traced(scratch, Arguments{compile("snapshot/sleeps.c")} + first + calls,
                                   {{"MEMLOG_SNAPSHOT", "40ms"}, {"MEMLOG_FILE", log}}));
    }
  }
  for (size_t i = 0; i < programs.size(); ++i) {
    const Outcome outcome = programs[i].wait();
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.out + outcome.err, "");
    EXPECT_GE(seen(std::to_string(i) + ".log").size(), 4U);
  }
}

TEST_F(Snapshots, ASignalThatComesDuringOneStillEndsTheCall) {
  for (const char* call : {"pause", "sigsuspend", "ppoll", "pselect", "epoll_pwait", "poll"}) {
    const Outcome outcome =
        run_ok(traced(scratch, {compile("snapshot/alarms.c"), call}, {{"MEMLOG_SNAPSHOT", "1ms"}}));
    // The program itself misses an alarm if it is held up just before its call.
    EXPECT_LE(std::stoi(outcome.out), 2) << call;
  }
}

TEST_F(Snapshots, AHandlerStaysOffASignalStackThatItDidNotAskFor) {
  run_ok(traced(scratch, {compile("snapshot/handlers.c"), "signal_stack"}, {{"MEMLOG_SNAPSHOT", "20ms"}}));
  EXPECT_GE(seen().size(), 4U);
}

TEST_F(Snapshots, OneThatAHandlerHeldBackDoesNotResumeTheCallThatItEnded) {
  run_ok(traced(scratch, {compile("snapshot/handlers.c"), "held_back"}, {{"MEMLOG_SNAPSHOT", "USR1"}}));
  EXPECT_THAT(seen(), SizeIs(1));
}

TEST_F(Snapshots, EachProcessOfATreeHasItsOwn) {
  trace_case("tree");
  // The child that leaves by _exit runs no exit handlers, and has one all the same.
  EXPECT_THAT(seen(), AllOf(SizeIs(4), Each(Field(&SeenSnapshot::lost, ElementsAre(7001)))));
  EXPECT_EQ(unreachable_bytes(), 4 * 7001);
  run_ok(report_command(scratch, {"-o", "run.packed"}));
  EXPECT_EQ(unreachable_bytes({"run.packed"}), 4 * 7001);
}

TEST_F(Snapshots, AreRightInOddCircumstances) {
  for (const char* name : {"paused", "first_thread_leaves", "forbid", "cut_file"}) {
    SCOPED_TRACE(name);
    trace_case(name);
    expect_one_block_lost();
  }
}

TEST_F(Snapshots, AreTakenAfterPrivilegesAreDropped) {
  SKIP_UNLESS_ROOT();
  trace_case("other_user");
  expect_one_block_lost();
}

TEST_F(Snapshots, OneThatASandboxForbidsIsAWarningAndFailsTheGate) {
  run_ok(traced(scratch, {compile("snapshot/cases.c"), "forbid_open"}, at_exit));
  EXPECT_THAT(summarize(scratch).warnings, Contains(HasSubstr("a snapshot could not be taken")));
  EXPECT_EQ(run(report_command(scratch, {"--max-unreachable", "1GiB"})).status, 2);
}

TEST_F(Snapshots, HoldOnlyPointers) {
  trace_case("secret");
  EXPECT_THAT(read_file(scratch / "memory.log"), Not(HasSubstr("hunter2")));
  size_t count = 0;
  seen().at(0).snapshot->for_each_word([&](uint64_t /*place*/, uint64_t value) {
    EXPECT_NE(value, 0x1234'5678'9abcU);
    ++count;
  });
  EXPECT_GT(count, 0U);
}

TEST_F(Snapshots, MakeNoPageResident) {
  const int64_t bare_kib = std::stoll(run_ok({{compile("snapshot/cases.c"), "untouched"}}).out);
  // The blocks span 80 MiB, and the allocator's headers touch 32 MiB of that.
  EXPECT_LT(std::stoll(trace_case("untouched").out), bare_kib + 4096);
}

TEST_F(Snapshots, NewBlocksAreClearedOnlyIfSomeAreAskedFor) {
  EXPECT_EQ(trace_case("reused", {}).out, std::to_string('x') + "\n");
  EXPECT_THAT(seen(), IsEmpty());
  EXPECT_EQ(trace_case("reused").out, "0\n");
}

TEST_F(Snapshots, SLOW_AListOfTenMillionNodesIsHeldAndThenLost) {
  trace_case("list", {});
  const int64_t list_bytes = int64_t{10'000'000} * 16;
  const nlohmann::json holder = report_json(scratch, {"--view", "holders", "--at", "held"})["rows"].at(0);
  EXPECT_EQ(holder.at("name"), "list");
  EXPECT_EQ(holder.at("retained_bytes"), list_bytes);
  const nlohmann::json total = report_json(scratch, {"--view", "leaks", "--at", "ring"})["total"];
  EXPECT_EQ(total.at("cycle_bytes"), list_bytes);
}

}  // namespace
}  // namespace memlog::test
