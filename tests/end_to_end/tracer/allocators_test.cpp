// Heap calls that don't go by the standard names: each is counted once, or the report says that it wasn't.
#include <nlohmann/json.hpp>
#include <sstream>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

std::string shell(const std::string& script, const Arguments& arguments = {}) {
  const std::string out = run_ok({.arguments = Arguments{"sh", "-ec", script, "sh"} + arguments}).out;
  return out.substr(0, out.find_last_not_of('\n') + 1);
}

std::string installed(const std::string& library) { return shell(R"(gcc -print-file-name="$1")", {library}); }

/// jemalloc's thread-locals need more room than the loader keeps for a module that is loaded later.
const Environment room_for_jemalloc{{"GLIBC_TUNABLES", "glibc.rtld.optional_static_tls=65536"}};

struct Library {
  std::string name;
  std::string file;
  std::string allocate;
  std::string release;
};

void PrintTo(const Library& library, std::ostream* stream) { *stream << library.name; }

class OwnFunctions : public TracerTest, public ::testing::WithParamInterface<Library> {
 protected:
  /// Calls the library's exported functions that match `pattern`.
  void expect_each_counted_once(const std::string& pattern, const Arguments& more,
                                const Environment& settings) {
    const Library& library = GetParam();
    Command command = traced(
        scratch, Arguments{compile("allocators/call_each.c"), library.allocate, library.release} + more,
        settings);
    command.input =
        shell(R"(nm -D --defined-only "$1" | awk '$2 ~ /[TW]/ && $3 !~ /^_Z/ { print $3 }' | grep -E "$2")",
              {installed(library.file), pattern});
    int markers = 0;
    int smalls = 0;
    std::istringstream(run_ok(command).out) >> markers >> smalls;
    ASSERT_GE(markers, 4);
    const Summary summary = expect_markers(markers);
    EXPECT_THAT(summary.warnings, IsEmpty());
    EXPECT_EQ(summary.peak_mapped_bytes, 0);
    if (smalls != 0) {
      EXPECT_EQ(summary.row("777").frees, smalls);
    }
  }
};

TEST_P(OwnFunctions, all_count_once) {
  expect_each_counted_once(".", {}, {{"LD_PRELOAD", tracer_then(GetParam().file)}});
}

TEST_P(OwnFunctions, count_once_in_a_library_that_is_loaded_later) {
  expect_each_counted_once("^(mi|tc)_|allocx$", {GetParam().file}, room_for_jemalloc);
}

TEST_P(OwnFunctions, are_found_by_a_probe_only_where_they_exist) {
  for (const Arguments& flags : {Arguments{}, Arguments{"-fPIC", "-no-pie", "-Wl,-z,now"}}) {
    const std::string program = compile("allocators/probes.c", flags);
    EXPECT_EQ(trace({program}).out, run_ok({.arguments = {program}}).out);
    EXPECT_EQ(trace({program}, {{"LD_PRELOAD", tracer_then(GetParam().file)}}).out,
              run_ok({.arguments = {program}, .environment = {{"LD_PRELOAD", GetParam().file}}}).out);
  }
}

INSTANTIATE_TEST_SUITE_P(All, OwnFunctions,
                         ::testing::Values(Library{"jemalloc", "libjemalloc.so.2", "mallocx", "dallocx"},
                                           Library{"tcmalloc", "libtcmalloc_minimal.so.4", "tc_malloc",
                                                   "tc_free"},
                                           Library{"mimalloc", "libmimalloc.so", "mi_malloc", "mi_free"}),
                         ::testing::PrintToStringParamName());

using OptionalHooks = TracerTest;

TEST_F(OptionalHooks, count_an_allocators_strdup_and_sized_frees_however_they_are_bound) {
  for (const Arguments& kind : {Arguments{}, Arguments{"-DLAYERED"}, Arguments{"-DLAYERED", "-O2"}}) {
    const std::string allocator = compile_plugin("allocators/own_functions.c", kind);
    for (const Arguments& binding :
         {Arguments{}, Arguments{"-fno-plt", "-Wl,-z,now"}, Arguments{"-fno-pie", "-no-pie"}}) {
      SCOPED_TRACE(::testing::PrintToString(kind + binding));
      trace({compile("allocators/own_functions.c", binding + Arguments{allocator})});
      EXPECT_THAT(expect_markers(7).warnings, IsEmpty());
    }
  }
}

TEST_F(OptionalHooks, follow_an_allocator_that_comes_and_goes_with_a_plugin) {
  const std::string plugin = compile_plugin("allocators/mimalloc_user.c");
  trace({compile("tracer/load_plugins.c"), plugin, plugin, plugin});
  EXPECT_EQ(expect_markers(303).peak_mapped_bytes, 0);
}

TEST_F(OptionalHooks, count_tbbmalloc_by_its_own_names_and_in_place_of_malloc) {
  for (const char* library : {"libtbbmalloc.so.2", "libtbbmalloc_proxy.so.2"}) {
    Command command = traced(scratch, {compile("allocators/call_each.c"), "scalable_malloc", "scalable_free"},
                             {{"LD_PRELOAD", tracer_then(library)}});
    command.input =
        shell(R"(nm -D --defined-only "$1" | grep -o 'scalable_.*')", {installed("libtbbmalloc.so.2")});
    EXPECT_EQ(run_ok(command).out, "8 0\n");
    EXPECT_THAT(expect_markers(8).warnings, IsEmpty());
  }
}

TEST_F(OptionalHooks, leave_alone_a_function_that_only_has_an_allocators_name) {
  for (const std::string name : {"-DALLOCATE=je_malloc", "-DALLOCATE=tc_malloc"}) {
    trace({compile("allocators/namesake.c", {name})});
    EXPECT_THAT(expect_markers(1).warnings, IsEmpty());
    trace({compile("allocators/opens.c"), "plain", compile_plugin("allocators/namesake.c", {name})});
    EXPECT_LT(expect_markers(1).total.peak_bytes, mebibyte);
  }
}

TEST_F(OptionalHooks, leave_a_linked_program_with_no_leak) {
  trace({compile("allocators/mimalloc_user.c")});
  expect_markers(101);
  EXPECT_EQ(summarize(scratch).row("run").live_bytes, 0);
}

TEST_F(OptionalHooks, follow_a_child_of_pidfd_spawn) {
  const std::string program =
      compile("tracer/spawn_with_pidfd.c", {compile_plugin("tracer/spawn_with_pidfd.c")});
  trace(Arguments{program} + steps({"churn=5"}));
  EXPECT_THAT(expect_markers(5).warnings, IsEmpty());
  trace({program, compile("tracer/sizes.c", {"-static"})});
  EXPECT_THAT(summarize(scratch).warnings, Contains(HasSubstr("sizes")));
}

class BlindSpot : public TracerTest {
 protected:
  void expect_told(const std::string& reason, const Arguments& log = {}) {
    const nlohmann::json report = report_json(scratch, log);
    EXPECT_EQ(report.at("complete"), false);
    EXPECT_EQ(report.at("heap_untraced"), true);
    EXPECT_THAT(report.at("warnings").get<Arguments>(), Contains(HasSubstr(reason)));
    EXPECT_EQ(run(report_command(scratch, Arguments{"--max-peak", "1G"} + log)).status, 2);
  }

  /// What links in the small allocator, with its malloc under this name.
  static Arguments small_allocator(const std::string& name) {
    return {"-DALLOCATE=" + name, source_path("tests/programs/allocators/small_allocator.c")};
  }

  /// The same for the real jemalloc, stripped, and with a prefix that no list of names has.
  [[nodiscard]] Arguments renamed_jemalloc() const {
    shell(R"(cd "$1"; cp "$2" renamed.a; ar d renamed.a jemalloc_cpp.pic.o
             nm -g --defined-only renamed.a | awk 'NF == 3 { print $3, "our_" $3 }' | sort -u >names
             objcopy --redefine-syms=names renamed.a)",
          {scratch.path(), installed("libjemalloc_pic.a")});
    return {"-DALLOCATE=our_malloc", scratch / "renamed.a", "-lm", "-s"};
  }

  const std::string opens = compile("allocators/opens.c");
};

TEST_F(BlindSpot, of_a_deeply_bound_plugin_is_told) {
  trace({opens, "deep", compile_plugin("allocators/plugin.c")});
  expect_told("plugin was loaded with RTLD_DEEPBIND");
}

TEST_F(BlindSpot, of_a_library_that_a_deeply_bound_plugin_needs_is_told) {
  const std::string needed = compile_plugin("allocators/plugin.c");
  trace({opens, "deep", compile_plugin("allocators/plugin.c", {"-DIDLE", "-Wl,--no-as-needed", needed})});
  expect_told("RTLD_DEEPBIND");
}

TEST_F(BlindSpot, of_another_namespace_is_told) {
  trace({opens, "namespace", compile_plugin("allocators/plugin.c")});
  expect_told("plugin was loaded by dlmopen");
}

TEST_F(BlindSpot, is_not_claimed_of_a_plugin_that_is_missing_or_idle_or_already_bound) {
  const std::string plugin = compile_plugin("allocators/plugin.c");
  trace({opens, "deep", compile_plugin("allocators/plugin.c", {"-DIDLE"}), "plain", plugin, "deep", plugin,
         "namespace", "./missing.so", "deep", "./missing.so"});
  expect_markers(20);
}

TEST_F(BlindSpot, of_a_destroyed_heap_is_told) {
  trace({compile("allocators/mimalloc_user.c", {"-DDESTROY"})});
  expect_told("mi_heap_destroy");
}

TEST_F(BlindSpot, of_a_linked_in_allocator_is_told_by_its_symbols) {
  const std::map<std::string, std::string> allocators{{"je_malloc", "jemalloc"},
                                                      {"_rjem_malloc", "jemalloc"},
                                                      {"mi_malloc", "mimalloc"},
                                                      {"tc_malloc", "tcmalloc"}};
  for (const auto& [name, allocator] : allocators) {
    trace({compile("allocators/prefixed_user.c", small_allocator(name))});
    expect_told("the executable has " + allocator + " linked in");
  }
}

TEST_F(BlindSpot, of_a_stripped_allocator_is_told_in_a_program_its_child_and_a_plugin) {
  const Arguments jemalloc = renamed_jemalloc();
  trace({opens, "plain", compile_plugin("allocators/prefixed_user.c", jemalloc)}, room_for_jemalloc);
  expect_told("prefixed_user has jemalloc linked in");

  std::filesystem::create_directory(scratch / "logs");
  trace({compile("allocators/prefixed_user.c", jemalloc)}, {{"MEMLOG_FILE", "logs/%p.log"}});
  ASSERT_EQ(files_in("logs").size(), 2U);
  for (const std::string& log : files_in("logs"))
    expect_told("the executable has jemalloc linked in", {"logs/" + log});
}

TEST_F(BlindSpot, is_told_of_each_program_in_a_run_however_large) {
  scratch.write("ballast.c", "const char ballast[8 << 20] = {1};");
  const std::string program =
      compile("allocators/prefixed_user.c", renamed_jemalloc() + Arguments{scratch / "ballast.c"});
  const std::string plain =
      compile("allocators/prefixed_user.c",
              small_allocator("semi_malloc") + Arguments{"-DMESSAGE=\"\"", "-DARENA_BYTES=4194304"});
  trace({"sh", "-c", R"("$1"; "$2"; "$1"; "$2"; :)", "sh", plain, program});
  expect_told("and 1 more: some of its heap can't be traced: the executable has jemalloc linked in");
}

TEST_F(BlindSpot, needs_both_an_allocators_text_and_an_arena) {
  const auto trace_with = [&](const std::string& message, int64_t arena_bytes) {
    trace({compile(
        "allocators/prefixed_user.c",
        small_allocator("semi_malloc") +
            Arguments{"-DMESSAGE=\"" + message + "\"", "-DARENA_BYTES=" + std::to_string(arena_bytes)})});
  };
  trace_with("mimalloc: warning: ", 32 * mebibyte);
  expect_told("mimalloc linked in");
  trace_with("mimalloc: warning: ", mebibyte);
  expect_whole(summarize(scratch));
  trace_with("built without jemalloc or mimalloc", 32 * mebibyte);
  expect_whole(summarize(scratch));
}

}  // namespace
}  // namespace memlog::test
