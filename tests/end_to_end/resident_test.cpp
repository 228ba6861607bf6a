// The resident view against the kernel's counts and layouts that are known, and its advice against trials.
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::UnorderedElementsAre;

constexpr int64_t mib = 1 << 20;

auto is_near(int64_t bytes, int64_t slack_bytes = mib / 4) {
  return testing::AllOf(testing::Ge(bytes - slack_bytes), testing::Le(bytes + slack_bytes));
}

int64_t figure(const json& object, const char* name) { return object.at(name); }
int64_t part(const json& report, const char* name) { return report.at("parts").at(name); }

std::vector<std::string> advice_in(const json& report) {
  std::vector<std::string> kinds;
  for (const json& advice : report.at("advice")) kinds.push_back(advice.at("kind"));
  return kinds;
}

class Resident : public testing::Test {
 protected:
  /// `allocator` is a library to preload.
  json view_of(const Arguments& command, const std::string& allocator = "", Environment settings = {}) {
    settings.emplace("MEMLOG_SNAPSHOT", "exit");
    settings["LD_PRELOAD"] = build_path("libmemlog.so").string() + ' ' + allocator;
    run_ok(traced(scratch_, command, settings));
    return view();
  }

  json view(const Arguments& arguments = {}) {
    json report = report_json(scratch_, Arguments{"--view", "resident"} + arguments);
    int64_t sum_bytes = 0;
    for (const json& size : report.at("parts")) sum_bytes += size.get<int64_t>();
    EXPECT_EQ(sum_bytes, figure(report, "rss_bytes"));
    return report;
  }

  /// By the kernel, without the tracer.
  int64_t rss_of(const Arguments& arguments, const Environment& environment = {}) {
    return std::stoll(run_ok({Arguments{layouts_} + arguments, scratch_.path(), environment}).out);
  }

  /// The advice must be given, and following it must save a good part of what it says.
  void expect_help(const json& report, const std::string& kind, const std::string& words, int64_t rss_bytes) {
    const json& all = report.at("advice");
    const auto advice =
        std::find_if(all.begin(), all.end(), [&](const json& one) { return one.at("kind") == kind; });
    ASSERT_NE(advice, all.end()) << kind << " is not in " << all;
    EXPECT_THAT(advice->at("text").get<std::string>(), HasSubstr(words));
    EXPECT_GT(figure(report, "rss_bytes") - rss_bytes, figure(*advice, "bytes") / 2) << *advice;
  }

  std::string text(const Arguments& arguments = {}) {
    Command command = report_command(scratch_, arguments);
    command.environment["COLUMNS"] = "300";
    return run_ok(command).out;
  }

  Scratch scratch_;
  const std::string layouts_ = compile("resident/layouts.c");
};

TEST_F(Resident, NamesTheSmallBlocksThatPinASpikesPages) {
  const json report = view_of({compile("resident/fragmentation.c")});
  EXPECT_EQ(report.at("rows").at(0).at("name"), "note_audit");
  // Each of its 25,000 blocks has a page to itself.
  EXPECT_THAT(figure(row_named(report, "note_audit"), "pinned_bytes"), is_near(25'000 * (4096 - 24), mib));
  EXPECT_LT(figure(row_named(report, "load_config"), "pinned_bytes"), mib / 2);
  EXPECT_LT(part(report, "other"), figure(report, "rss_bytes") / 20);
  EXPECT_EQ(report.at("arenas"), 5);
  // The threads' spikes come together, so one arena would be as large.
  EXPECT_THAT(advice_in(report), UnorderedElementsAre("move", "trim", "allocator"));
  EXPECT_THAT(text({"--view", "resident"}), HasSubstr("note_audit pins 97"));
  EXPECT_THAT(text(), HasSubstr("--view resident"));
}

TEST_F(Resident, PutsEachKindOfMemoryInItsPart) {
  const json report = view_of({layouts_, "every-kind"});
  EXPECT_THAT(figure(report, "rss_bytes"), is_near(rss_of({"every-kind"}), mib));
  // A transparent huge page may round each end of what was written.
  const int64_t slack_bytes = figure(report, "huge_page_bytes") == 0 ? mib / 4 : 4 * mib;
  EXPECT_THAT(part(report, "live"), is_near(8 * mib, slack_bytes));
  EXPECT_THAT(part(report, "mapped"), is_near(6 * mib));
  EXPECT_THAT(part(report, "stacks"), is_near(3 * mib));
  EXPECT_THAT(part(report, "files"), is_near(7 * mib, 2 * mib));
  EXPECT_LT(part(report, "other"), mib / 4);
  EXPECT_THAT(figure(row_named(report, "partly_written"), "untouched_bytes"), is_near(56 * mib, slack_bytes));
  EXPECT_THAT(figure(row_named(report, "only_read"), "untouched_bytes"), is_near(32 * mib, slack_bytes));
  EXPECT_THAT(advice_in(report), IsEmpty());
  EXPECT_THAT(text({"--view", "resident", "--top", "1"}), HasSubstr("only_read, 3"));
}

TEST_F(Resident, AgreesWithTheKernelOnEveryAllocator) {
  for (const char* allocator : {"", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"}) {
    SCOPED_TRACE(allocator);
    const json report = view_of({layouts_, "survivors"}, allocator);
    EXPECT_THAT(figure(report, "rss_bytes"),
                is_near(rss_of({"survivors"}, {{"LD_PRELOAD", allocator}}), 3 * mib / 2));
    const json kept = row_named(report, "keep");
    EXPECT_EQ(figure(kept, "resident_bytes"), 24 * mib / 100 / 30 * 100);
    // One block in 31 stays, and more than that fit in a page.
    EXPECT_GT(figure(kept, "pinned_bytes"), 23 * mib);
    EXPECT_EQ(figure(report.at("total"), "pinned_bytes"), part(report, "pinned"));
    EXPECT_EQ(figure(report.at("total"), "resident_bytes"), part(report, "live"));
    EXPECT_LT(part(report, "other"), mib / 2);
    // No allocator keeps blocks of one size apart.
    EXPECT_THAT(advice_in(report), Not(testing::Contains("allocator")));
  }
}

TEST_F(Resident, IsTheSameAfterPacking) {
  const json report = view_of({layouts_, "mixed"});
  run_ok(report_command(scratch_, {"-o", "run.packed"}));
  const json packed = view({"run.packed"});
  for (const char* field : {"parts", "places", "rows", "advice"})
    EXPECT_EQ(packed.at(field), report.at(field));
}

TEST_F(Resident, FiltersChooseRowsAndLeaveTheParts) {
  const json whole = view_of({layouts_, "every-kind"});
  const json filtered = view({"--tag", "only_read"});
  EXPECT_EQ(filtered.at("parts"), whole.at("parts"));
  EXPECT_EQ(filtered.at("rows"), json::array({row_named(whole, "only_read")}));
}

TEST_F(Resident, HasNoAdviceForBlocksThatLieDensely) {
  EXPECT_THAT(advice_in(view_of({layouts_, "dense"})), IsEmpty());
}

TEST_F(Resident, APoolOrAnotherAllocatorHelpsWhereItSaysSo) {
  const json report = view_of({layouts_, "mixed"});
  expect_help(report, "move", "pool", rss_of({"mixed", "pool"}));
  expect_help(report, "allocator", "LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=dirty_decay_ms:0",
              rss_of({"mixed"}, {{"LD_PRELOAD", "libjemalloc.so.2"}, {"MALLOC_CONF", "dirty_decay_ms:0"}}));
  EXPECT_THAT(advice_in(report), Not(testing::Contains("trim")));
  EXPECT_THAT(rss_of({"mixed", "trim"}), is_near(figure(report, "rss_bytes"), mib));
}

TEST_F(Resident, TrimmingHelpsWhereItSaysSo) {
  expect_help(view_of({layouts_, "holes"}), "trim", "malloc_trim(0)", rss_of({"holes", "trim"}));
  const std::string tunables = "glibc.malloc.mxfast=0:glibc.malloc.trim_threshold=131072";
  expect_help(view_of({layouts_, "top"}), "trim", tunables, rss_of({"top"}, {{"GLIBC_TUNABLES", tunables}}));

  const std::string jemalloc = "libjemalloc.so.2";
  const json decaying = view_of({layouts_, "holes"}, jemalloc);
  expect_help(decaying, "trim", "arena.4096.purge", rss_of({"holes", "trim"}, {{"LD_PRELOAD", jemalloc}}));
  expect_help(decaying, "trim", "MALLOC_CONF=dirty_decay_ms:0",
              rss_of({"holes"}, {{"LD_PRELOAD", jemalloc}, {"MALLOC_CONF", "dirty_decay_ms:0"}}));

  const std::string tcmalloc = "libtcmalloc_minimal.so.4";
  expect_help(view_of({layouts_, "holes"}, tcmalloc), "trim", "MallocExtension_ReleaseFreeMemory",
              rss_of({"holes", "trim"}, {{"LD_PRELOAD", tcmalloc}}));

  const std::string mimalloc = "libmimalloc.so.2";
  expect_help(
      view_of({layouts_, "holes"}, mimalloc), "trim", "MIMALLOC_PURGE_DELAY=0",
      rss_of({"holes"},
             {{"LD_PRELOAD", mimalloc}, {"MIMALLOC_PURGE_DELAY", "0"}, {"MIMALLOC_DECOMMIT_DELAY", "0"}}));
}

TEST_F(Resident, FewerArenasHelpThreadsThatTakeTurns) {
  expect_help(view_of({layouts_, "turns"}), "arenas", "MALLOC_ARENA_MAX=1",
              rss_of({"turns"}, {{"MALLOC_ARENA_MAX", "1"}}));
}

TEST_F(Resident, UnderSamplingCallsNothingPinnedOrFree) {
  const json report = view_of({layouts_, "dense"}, "", {{"MEMLOG_SAMPLE", "16K"}});
  EXPECT_EQ(part(report, "pinned") + part(report, "free"), 0);
  EXPECT_THAT(part(report, "live"), is_near(400'000 * 24, 2 * mib));
  EXPECT_THAT(figure(report, "rss_bytes"), is_near(rss_of({"dense"}), mib));
  EXPECT_THAT(text({"--view", "resident"}), HasSubstr("Under sampling"));
}

TEST_F(Resident, DoesNotCallAWorkersInheritedBlocksFree) {
  const json report = view_of({layouts_, "worker"});
  EXPECT_LT(part(report, "pinned") + part(report, "free"), mib);  // The parent knows its own blocks.
  EXPECT_GT(part(report, "other"), 15 * mib);
  EXPECT_THAT(report.at("limits").dump(), HasSubstr("before a fork"));
  EXPECT_THAT(advice_in(report), IsEmpty());
}

TEST_F(Resident, AnswersForADaemonThatInheritedLittle) {
  EXPECT_GT(figure(row_named(view_of({layouts_, "daemon"}), "keep"), "pinned_bytes"), 23 * mib);
}

TEST_F(Resident, SumsTheProcessesOfATree) {
  const json report = view_of({"sh", "-c", layouts_ + " mixed; " + layouts_ + " dense; true"});
  int64_t sum_bytes = 0;
  for (const json& process : report.at("resident_processes")) sum_bytes += figure(process, "rss_bytes");
  EXPECT_EQ(sum_bytes, figure(report, "rss_bytes"));
  const json& largest = report.at("resident_processes").at(0);
  EXPECT_THAT(figure(largest, "rss_bytes"), is_near(rss_of({"mixed"}), mib));
  EXPECT_EQ(view({"--process", largest.at("pid").dump()}).at("parts"), largest.at("parts"));
}

using RssAtTheEnd = Resident;

TEST_F(RssAtTheEnd, PointsToTheViewOnlyIfFarAboveTheHeap) {
  const std::string lives = compile("launcher/lives.c");
  for (const Arguments& healthy :
       {Arguments{"true"}, Arguments{lives, "fill=64"}, Arguments{lives, "fill=64", "free"}}) {
    run_ok(traced(scratch_, healthy));
    EXPECT_THAT(text(), testing::AllOf(HasSubstr("RSS at end"), Not(HasSubstr("--view resident"))));
  }
  EXPECT_LT(figure(report_json(scratch_), "end_rss_bytes"), 8 * mib);

  run_ok(traced(scratch_, {"sh", "-c", layouts_ + " turns; true"}));
  EXPECT_THAT(text(), HasSubstr("memlog-report --view resident"));
  EXPECT_THAT(text({"--tag", "keep"}), Not(HasSubstr("far above")));
  EXPECT_THAT(figure(report_json(scratch_).at("processes").back(), "end_rss_bytes"),
              is_near(rss_of({"turns"}), mib));
}

using Pss = Resident;

TEST_F(Pss, CountsWhatForksShareOnce) {
  Background launcher({{build_path("memlog"), "--no-report", layouts_, "share"}, scratch_.path()});
  launcher.wait_until([&] {
    const Outcome so_far = run(report_command(scratch_, {"--format", "json"}));
    if (so_far.status != 0) return false;
    const json report = json::parse(so_far.out);
    return figure(report, "peak_rss_bytes") > 128 * mib && report.contains("peak_pss_bytes");
  });
  scratch_.write("done", "");
  launcher.wait();
  for (const char* name : {"heap", "leaks", "cpu"})
    EXPECT_THAT(figure(report_json(scratch_, {"--view", name}), "peak_pss_bytes"),
                is_near(33 * mib, 2 * mib));
  run_ok(report_command(scratch_, {"-o", "run.packed"}));
  EXPECT_EQ(report_json(scratch_, {"run.packed"}).at("peak_pss_bytes"),
            report_json(scratch_).at("peak_pss_bytes"));
}

TEST_F(Pss, AddsUpProcessesThatShareNothing) {
  const std::string one = compile("launcher/lives.c") + " fill=40 sleep=100000";
  Background launcher(
      {{build_path("memlog"), "--no-report", "sh", "-c", one + " & " + one}, scratch_.path()});
  int64_t pss_bytes = 0;
  launcher.wait_until([&] {
    const Outcome so_far = run(report_command(scratch_, {"--format", "json"}));
    if (so_far.status == 0) pss_bytes = json::parse(so_far.out).value("peak_pss_bytes", int64_t{0});
    return pss_bytes > 79 * mib;
  });
  EXPECT_LT(pss_bytes, 84 * mib);
}

TEST_F(Pss, IsThereForTheBriefestCommandAndOnlyUnderTheLauncher) {
  run_ok({{build_path("memlog"), "--no-report", "true"}, scratch_.path()});
  EXPECT_GT(figure(report_json(scratch_), "peak_pss_bytes"), 0);
  run_ok(traced(scratch_, {"true"}));
  EXPECT_FALSE(report_json(scratch_).contains("peak_pss_bytes"));
}

}  // namespace
}  // namespace memlog::test
