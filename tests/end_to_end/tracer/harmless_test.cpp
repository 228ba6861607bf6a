// Programs must do the same with the tracer as without it, however they treat descriptors, memory and
// signals.
#include <sstream>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

class Harmless : public TracerTest {
 protected:
  /// Returns the traced run's outcome. Both runs have `preloaded`.
  Outcome expect_same(const Arguments& command, Environment settings = {},
                      const std::string& preloaded = "") {
    settings["LD_PRELOAD"] = preloaded;
    const Outcome bare = run({.arguments = command, .folder = scratch.path(), .environment = settings});
    EXPECT_NE(bare.status, 99) << bare;
    settings["LD_PRELOAD"] = tracer_then(preloaded);
    Outcome outcome = run(traced(scratch, command, settings));
    EXPECT_EQ(outcome.status, bare.status) << outcome;
    EXPECT_EQ(outcome.out, bare.out);
    return outcome;
  }

  static inline const Environment every_feature{
      {"MEMLOG_SPANS", "*"}, {"MEMLOG_CPU_HZ", "100"}, {"MEMLOG_SAMPLE", "1"}};
};

using Descriptors = Harmless;

TEST_F(Descriptors, of_any_number_are_a_shells_to_use) {
  const std::string script = R"(
      for n in 15 31 61 126 127 253 510 511 1000 1001 1021 1022 1023; do
        (echo stray >&$n) 2>/dev/null && echo "$n was open"
        eval "true $n>other; exec $n>lock$n"
        flock -n $n && ! flock -n lock$n true && echo "$n holds its lock"
        echo $n >&$n; cat lock$n
        eval "exec $n>&-"
        flock -n lock$n true && echo "$n has let go"
      done; "$@")";
  EXPECT_THAT(expect_same(Arguments{"bash", "-c", script, "bash"} + steps({"churn=7"})).out,
              HasSubstr("1023 holds its lock"));
  expect_markers(7);
}

TEST_F(Descriptors, of_the_tracer_look_closed_and_give_way) {
  const std::string script = R"(
import fcntl, os
for n in range(3, 1024):
    for call in (os.dup, lambda n: os.dup2(n, 900), lambda n: fcntl.fcntl(n, fcntl.F_GETFL), os.close):
        try: call(n); print(n, "is open")
        except OSError: pass
print([fcntl.fcntl(1, fcntl.F_DUPFD, n) for n in (1023, 1022, 1000)]))";
  expect_same({"/usr/bin/python3", "-c", script});
  expect_whole(summarize(scratch));
}

TEST_F(Descriptors, keep_no_file_system_from_being_unmounted) {
  SKIP_WITHOUT_NAMESPACES();
  const std::string script =
      R"(mkdir -p disk && mount -t tmpfs none disk && cp /bin/true disk && cd disk && ./true &&
                                cd .. && umount disk && umount /proc && echo unmounted)";
  EXPECT_EQ(expect_same({"unshare", "-Urpf", "--mount-proc", "sh", "-c", script}).out, "unmounted\n");
}

class AddressSpace : public Harmless {
 protected:
  struct Mapped {
    int64_t count = 0;
    int64_t size_bytes = 0;
  };

  Mapped added_by_tracer(int threads, int rounds, const Environment& settings, int generations = 0) {
    const Arguments command{compile("tracer/counts_mappings.c"), std::to_string(threads),
                            std::to_string(rounds), std::to_string(generations)};
    // Each arena would reserve 64 MiB.
    Environment environment = settings;
    environment["MALLOC_ARENA_MAX"] = "1";
    Mapped bare;
    Mapped with_tracer;
    std::istringstream(run_ok({.arguments = command, .environment = environment}).out) >> bare.count >>
        bare.size_bytes;
    std::istringstream(trace(command, environment).out) >> with_tracer.count >> with_tracer.size_bytes;
    EXPECT_GT(bare.count, 2 * threads);
    return {with_tracer.count - bare.count, with_tracer.size_bytes - bare.size_bytes};
  }

  /// In a user namespace even root has to keep to the limit.
  std::string lock_with(int64_t spare_bytes, const Environment& settings) {
    const Arguments command{"unshare", "-U", compile("tracer/locks_memory.c")};
    const std::string own_bytes = run_ok({.arguments = command}).out;
    return expect_same(command + Arguments{own_bytes, std::to_string(spare_bytes)}, settings).out;
  }
};

TEST_F(AddressSpace, has_no_mapping_of_the_tracers_for_each_thread) {
  constexpr int threads = 2000;
  EXPECT_LT(added_by_tracer(threads, 1, every_feature).count, threads / 10);
  EXPECT_LT(added_by_tracer(threads, 2000, {}).count, threads / 10);
  expect_markers(int64_t{threads} * 2000);
}

TEST_F(AddressSpace, of_a_child_has_none_of_the_log_that_its_parents_threads_had) {
  EXPECT_LT(added_by_tracer(300, 1, {}, 3).count, 50);
  expect_markers(303);
}

TEST_F(AddressSpace, is_not_reserved_ahead_by_any_feature) {
  EXPECT_LT(added_by_tracer(8, 100, every_feature).size_bytes, 5 * mebibyte);
}

TEST_F(AddressSpace, is_locked_under_a_limit_that_fits_only_the_program) {
  SKIP_WITHOUT_NAMESPACES();
  for (const int64_t spare_bytes : {256 * kibibyte, 4 * mebibyte}) {
    EXPECT_EQ(lock_with(spare_bytes, every_feature), "locked");
    EXPECT_EQ(lock_with(spare_bytes, {}), "locked");
    expect_markers(100'000);
  }
  EXPECT_EQ(lock_with(-256 * kibibyte, {}), "refused, 0 locked");
}

class BlockedBus : public Harmless, public ::testing::WithParamInterface<const char*> {};

TEST_P(BlockedBus, survives_a_truncated_log_and_sees_its_own_masks) {
  // The second length leaves the header.
  for (const char* length : {"0", "4096"}) {
    const Outcome outcome = expect_same({compile("tracer/blocks_bus.c"), GetParam(), length});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_THAT(outcome.err, HasSubstr("truncated"));
  }
}

INSTANTIATE_TEST_SUITE_P(By, BlockedBus,
                         ::testing::Values("sigprocmask", "sigblock", "sigsetmask", "sighold", "sigset",
                                           "syscall", "unseen", "and_unblock", "thread", "c_thread",
                                           "thread_attribute", "thread_attribute_open", "timer_thread",
                                           "handler", "bus_handler", "after_handler", "handler_returns",
                                           "sigsuspend", "ppoll", "pselect", "epoll_pwait",
                                           "after_sigsuspend", "sigignore", "sysv_signal", "siglongjmp",
                                           "caught_faults", "swapcontext", "exec", "spawn", "fork", "vfork",
                                           "raised", "sigwait", "signalfd", "thread_after_cut",
                                           "fork_after_cut", "scope_after_cut"),
                         [](const auto& test) { return test.param; });

TEST_F(Harmless, a_log_truncated_at_any_moment_kills_none_of_many_threads_that_block_everything) {
  const std::string program = compile("tracer/cut_while_busy.c");
  for (int round = 0; round < 100 && !HasFailure(); ++round) {
    const Arguments command{program, std::to_string(round * 100), round % 2 == 0 ? "0" : "8192"};
    EXPECT_EQ(run(traced(scratch, command, round % 3 == 0 ? every_feature : Environment{})).status, 0)
        << round;
  }
}

TEST_F(Harmless, a_fault_of_the_programs_own_still_kills_where_it_is_blocked) {
  EXPECT_EQ(expect_same({compile("tracer/blocks_bus.c"), "fatal_fault", "0"}).status, 128 + SIGBUS);
}

using Lookup = Harmless;

TEST_F(Lookup, passes_through_a_module_wherever_it_was_linked) {
  for (const char* address : {"0x7ffff0000000000", "0xffffffffff700000", "0x10000000"}) {
    const std::string module =
        compile_plugin("tracer/layered_allocator.c", {std::string("-Wl,-Ttext-segment=") + address});
    EXPECT_EQ(expect_same(steps({"churn=10"}), {}, module).status, 0);
    EXPECT_EQ(expect_markers(10).processes.at(0).allocator, Path(module).filename());
  }
}

TEST_F(Lookup, finds_the_hidden_versions_of_the_c_librarys_heap_checker) {
  const Path source = scratch.write("overflow.c", R"(#include <stdlib.h>
      #include <string.h>
      int main(int argc, char** argv) { free(memset(malloc(7777), 1, 7776 + argc)); })");
  const std::string program = compile(source);
  const Environment checking{{"MALLOC_CHECK_", "3"}};
  EXPECT_EQ(expect_same({program, "overflow"}, checking, "libc_malloc_debug.so.0").status, 128 + SIGABRT);
  EXPECT_EQ(expect_same({program}, checking, "libc_malloc_debug.so.0").status, 0);
  expect_markers(1);
}

TEST_F(Lookup, passes_over_a_definition_of_another_version) {
  const Path source =
      scratch.write("private.c", "void _exit(int); void* malloc(unsigned long size) { _exit(3); }");
  const Path versions = scratch.write("private.map", "PRIVATE_1 { malloc; };");
  const std::string module = compile_plugin(source, {"-Wl,--version-script=" + versions.string()});
  EXPECT_EQ(expect_same(steps({"churn=10"}), {}, module).status, 0);
  expect_markers(10);
}

#ifdef __x86_64__
TEST_F(Lookup, gives_each_caller_the_version_that_it_asked_for) {
  const Path script = scratch.write("script", "true\n");
  permissions(script, std::filesystem::perms::owner_all);
  EXPECT_EQ(expect_same({compile("tracer/spawn_versions.c"), script}).out, "0 0 8 8 ");
}
#endif

TEST_F(Lookup, has_a_hook_for_each_version_where_the_c_librarys_differ) {
  // nm's lines are "ADDRESS TYPE NAME@VERSION".
  const std::string script = R"sh(
      nm -D --defined-only "$0" >hooks
      nm -D --defined-only "$(ldd "$0" | awk '/libc.so/ { print $3 }')" | awk '
        { split($3, parts, "@"); name = parts[1] }
        NR == FNR { plain[$3] = 1; next }
        name in plain { checked++; if (name in address && address[name] != $1) print name; address[name] = $1 }
        END { exit checked < 50 }' hooks -)sh";
  EXPECT_EQ(
      run_ok({.arguments = {"sh", "-c", script, build_path("libmemlog.so")}, .folder = scratch.path()}).out,
      "");
}

class Sandbox : public Harmless {
 protected:
  static Arguments sandboxed(const char* way) { return {compile("tracer/sandboxed.c"), way}; }
};

TEST_F(Sandbox, that_forbids_what_recording_needs_stops_it) {
  for (const char* way : {"strict", "kill", "trap", "false_success", "shared_mappings"}) {
    for (const Environment& settings : {Environment{}, every_feature}) {
      SCOPED_TRACE(way);
      const Outcome outcome = expect_same(sandboxed(way), settings);
      EXPECT_EQ(outcome.out, "done");
      expect_one_line(outcome.err);
      const Summary summary = by_size();
      EXPECT_FALSE(summary.complete);
      EXPECT_THAT(summary.warnings, Contains(HasSubstr("sandbox")));
      EXPECT_EQ(markers_in(summary).allocations, 10);
    }
  }
}

TEST_F(Sandbox, that_forbids_other_calls_loses_no_event) {
  for (const char* way : {"no_open", "inessential", "unrelated"}) {
    SCOPED_TRACE(way);
    EXPECT_EQ(expect_same(sandboxed(way)).out, "done");
    expect_markers(100'030);
  }
}

TEST_F(Sandbox, is_inherited_by_a_program_that_is_traced_only_if_it_can_be) {
  EXPECT_EQ(expect_same(sandboxed("unrelated") + steps({"churn=5", "say=done"})).out, "done");
  expect_markers(100'035);
  EXPECT_EQ(expect_same(sandboxed("inessential") + steps({"churn=5", "say=done"}), {}, "libm.so.6").out,
            "done");
  const Summary summary = by_size();
  EXPECT_EQ(markers_in(summary).allocations, 100'030);
  EXPECT_THAT(summary.warnings, Contains(HasSubstr("steps")));
}

TEST_F(Sandbox, that_forbids_making_a_log_is_safe_with_a_log_for_each_process) {
  EXPECT_EQ(expect_same(sandboxed("no_locks") + steps({"say=done"}), {{"MEMLOG_FILE", "%p.log"}}).out,
            "done");
}

TEST_F(Sandbox, that_no_hook_sees_is_safe_where_the_heap_cannot_be_traced) {
  EXPECT_EQ(expect_same({compile("tracer/sandboxed.c", {"-DOWN_MALLOC"}), "unseen"}).out, "done");
  EXPECT_THAT(by_size().warnings, ElementsAre(HasSubstr("heap can't be traced")));
}

}  // namespace
}  // namespace memlog::test
