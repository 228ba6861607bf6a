// What a person sees first: their own functions, whichever libraries and runtimes allocate for them.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::ElementsAre;
using testing::Ge;
using testing::HasSubstr;
using testing::Lt;
using testing::Not;
using testing::StartsWith;

constexpr char says_why[] = "of the peak is in tags outside your code";

class OwnCode : public testing::Test {
 protected:
  /// Runs a shell's command in the scratch folder, with a copy of one of the programs.
  void build(const std::string& source, const std::string& command) {
    fs::copy_file(source_path("tests/programs/own") / source, scratch_ / source);
    run_ok({{"bash", "-c", command}, scratch_.path()});
  }

  void trace(const Arguments& arguments) { run_ok(traced(scratch_, arguments)); }
  void launch(const Arguments& arguments) {
    Arguments command{build_path("memlog"), "--no-report"};
    command.insert(command.end(), arguments.begin(), arguments.end());
    run_ok({command, scratch_.path()});
  }

  Outcome report(const Arguments& arguments) {
    Command command = report_command(scratch_, arguments);
    command.environment = {{"LC_ALL", "C.UTF-8"}, {"COLUMNS", "160"}};
    return run(command);
  }
  std::string text(const Arguments& arguments = {}) {
    const Outcome outcome = report(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome;
    return outcome.out;
  }

  /// The line of the text report after its table's headings.
  std::string first_row(const Arguments& arguments = {}) {
    std::istringstream lines(text(arguments));
    std::string line;
    while (std::getline(lines, line) && !line.starts_with("tag ") && !line.starts_with("own function ")) {
    }
    std::getline(lines, line);
    return line;
  }

  Figures largest(const Arguments& arguments = {}) { return summarize(scratch_, arguments).rows.at(0); }

  /// phases.c, with its library where a package manager would put it.
  void trace_phases(const std::string& last, const Path& library_folder = "node_modules/borrow") {
    const Path folder = scratch_ / library_folder;
    fs::create_directories(folder);
    fs::copy_file(compile_plugin("own/phases.c", {"-g0", "-Wl,-soname,libborrow.so"}),
                  folder / "libborrow.so");
    const std::string program =
        compile("own/phases.c", {compile_plugin("own/phases.c", {"-g0", "-Wl,-soname,libborrow.so"})});
    run_ok(traced(scratch_, {program, last}, {{"LD_LIBRARY_PATH", folder}}));
  }

  const Scratch scratch_;
};

TEST_F(OwnCode, LeadsTextAndThePageWhenALibrarySetsThePeakHoweverLate) {
  trace_phases("library");
  EXPECT_THAT(first_row(), AllOf(StartsWith("by_library "), HasSubstr("2.86 MiB")));
  EXPECT_THAT(text(), HasSubstr(std::string("75% ") + says_why));
  EXPECT_THAT(first_row({"--view", "leaks"}), StartsWith("by_library "));
  EXPECT_THAT(text({"--format", "html"}),
              AllOf(HasSubstr(R"("by":"own function")"), HasSubstr(R"("outside_share":0.75)")));

  EXPECT_EQ(largest().name, "borrow");
  EXPECT_THAT(text({"--format", "csv"}), Not(HasSubstr("by_library")));
  EXPECT_THAT(first_row({"--by", "tag"}), StartsWith("borrow "));
  EXPECT_THAT(first_row({"--rule", "lent = borrow"}), StartsWith("lent "));
  EXPECT_EQ(summarize(scratch_, {"--by", "own", "--tag", "by_library"}).total.peak_bytes, 3000000);
}

TEST_F(OwnCode, DoesNotLeadWhenTheProgramItselfSetsThePeakHoweverLate) {
  trace_phases("itself");
  EXPECT_THAT(text(), AllOf(Not(HasSubstr(says_why)), ContainsRegex("\nborrow +977 KiB")));
  EXPECT_EQ(summarize(scratch_, {"--by", "own"}).row("by_library").allocations, 300001);
}

TEST_F(OwnCode, ExcludesACondaEnvironmentWhereverItIsUnlessARuleSaysOtherwise) {
  trace_phases("library", "tools/lib");
  EXPECT_EQ(largest({"--by", "own"}).name, "borrow");
  EXPECT_EQ(largest({"--by", "own", "--rule", "own = phases.c"}).name, "by_library");
  fs::create_directory(scratch_ / "tools/conda-meta");
  EXPECT_EQ(largest({"--by", "own"}).name, "by_library");
  EXPECT_EQ(largest({"--by", "own", "--rule", "own = libborrow.so"}).name, "borrow");
}

TEST_F(OwnCode, TheDemoOpensWithItsOwnFunctions) {
  trace({compile("demo/shop.c", {"-lsqlite3"}), "10"});
  EXPECT_THAT(first_row(), ContainsRegex("^(load_orders|index_customers|rank_items) "));
  EXPECT_THAT(first_row({"--by", "tag"}), ContainsRegex("^sqlite3[A-Za-z]+ › \\+0x"));
}

TEST_F(OwnCode, FoldedFunctionsAreBothNamedAndAnswerToEitherName) {
  build("folded.c", "gcc -O2 -g -ffunction-sections -fuse-ld=gold -Wl,--icf=all folded.c -o program");
  trace({"./program"});
  const Summary tags = summarize(scratch_);
  EXPECT_THAT(tags.row_names(), ElementsAre("load_fonts | load_images", "open_cache"));
  EXPECT_EQ(tags.rows.at(0).peak_bytes, 3001000);
  EXPECT_THAT(largest({"--by", "line"}).name, HasSubstr("(load_fonts | load_images)"));
  for (const std::string name : {"load_fonts", "load_images"}) {
    EXPECT_EQ(largest({"--rule", "assets = " + name}).name, "assets");
    EXPECT_EQ(summarize(scratch_, {"--tag", name}).total.peak_bytes, 3001000);
    scratch_.write("known", "leak:" + name);
    EXPECT_EQ(summarize(scratch_, {"--view", "leaks", "--suppressions", "known"}).total.live_bytes, 5000);
  }
  run_ok(report_command(scratch_, {"-o", "log.packed"}));
  EXPECT_EQ(largest({"log.packed"}).name, "load_fonts | load_images");
}

TEST_F(OwnCode, AReleasedBaselinePassesOnTheSameProgramAndFailsOnAGrownOne) {
  const std::string program = compile("own/renamed.c");
  const Arguments gate{"--baseline", source_path("tests/samples/released_baseline.json"), "--max-growth",
                       "10%"};
  trace({program});
  const Summary now = summarize(scratch_);
  EXPECT_EQ(now.row("read_rows").peak_bytes, 700000);
  EXPECT_EQ(now.row("?").peak_bytes, 400000);
  EXPECT_EQ(summarize(scratch_, {"--rule", "cart = camlShop__*"}).row("cart").peak_bytes, 500000);
  Outcome outcome = report(gate);
  EXPECT_EQ(outcome.status, 0) << outcome;

  trace({program, "200000"});
  outcome = report(gate);
  EXPECT_EQ(outcome.status, 1) << outcome;
  EXPECT_THAT(outcome.err, HasSubstr("png_malloc grew past"));
}

TEST_F(OwnCode, NoOutputForPeopleHasABareOffsetWhoseCallerIsKnown) {
  scratch_.write("program.c", R"(
    #include <stdlib.h>
    static void* hidden(int size) { return malloc(size); }
    void little(void) { for (int i = 0; i < 9; i++) hidden(10000); }
    void much(int size) { hidden(size); }
    int main(int argc, char** argv) { little(); much(argc * 100000); })");
  run_ok({{"gcc", "-O0", "-s", "-rdynamic", "program.c", "-o", "program"}, scratch_.path()});
  trace({"./program"});
  run_ok(report_command(scratch_, {"-o", "before.json"}));
  trace({"./program", "more"});
  for (const Arguments& arguments : std::vector<Arguments>{{},
                                                           {"--view", "leaks"},
                                                           {"--by", "line"},
                                                           {"--by", "own"},
                                                           {"--format", "svg"},
                                                           {"--format", "html"},
                                                           {"--baseline", "before.json"}}) {
    EXPECT_THAT(text(arguments), HasSubstr("much › +0x")) << testing::PrintToString(arguments);
  }
  EXPECT_THAT(report({"--max-peak", "1"}).err, HasSubstr("much › +0x"));
  EXPECT_THAT(report({"--baseline", "before.json", "--max-growth", "1%"}).err, HasSubstr("much › +0x"));
  EXPECT_THAT(largest().name, StartsWith("program+0x"));

  Command plain = report_command(scratch_);
  plain.environment = {{"LC_ALL", "C"}};
  EXPECT_THAT(run_ok(plain).out, HasSubstr("much > +0x"));
}

TEST_F(OwnCode, NorHasAnyViewOfASnapshot) {
  scratch_.write("program.c", R"(
    #include <stdlib.h>
    void* kept[100];
    static void** for_keeping(void) { return calloc(1, 100); }
    static void** for_losing(void) { return calloc(1, 200); }
    void keep(void) { for (int i = 0; i < 100; i++) kept[i] = for_keeping(); }
    void lose(void) { for (int i = 0; i < 100; i++) { void** a = for_losing(); *(void**)(*a = for_losing()) = a; } }
    int main(void) { lose(); keep(); })");
  run_ok({{"gcc", "-O0", "-s", "-rdynamic", "program.c", "-o", "program"}, scratch_.path()});
  launch({"--snapshot", "exit", "./program"});
  for (const char* view : {"leaks", "holders", "resident"}) {
    EXPECT_THAT(text({"--view", view, "--stacks=0"}),
                AllOf(HasSubstr("keep › +0x"), Not(HasSubstr("program+0x"))))
        << view;
  }
  EXPECT_THAT(text({"--view", "leaks"}), ContainsRegex("each other[^\n]*\n +lose › \\+0x"));
}

TEST_F(OwnCode, SLOW_Qt) {
  build("qt_catalog.cpp", "g++ -O2 -g -fPIC qt_catalog.cpp -o program $(pkg-config --cflags --libs Qt5Core)");
  trace({"./program"});
  const std::vector<std::string> tags = summarize(scratch_).row_names();
  EXPECT_THAT(std::vector(tags.begin(), tags.begin() + 3),
              ElementsAre("fill_blobs", "fill_names", "fill_prices"));
  EXPECT_THAT(first_row(), StartsWith("fill_blobs "));
  trace({"./program", "6000"});
  EXPECT_THAT(first_row(), StartsWith("compile_patterns "));
}

TEST_F(OwnCode, SLOW_GLib) {
  build("glib_index.c", "gcc -O2 -g glib_index.c -o program $(pkg-config --cflags --libs gobject-2.0)");
  trace({"./program"});
  EXPECT_EQ(largest().name, "index_words");
  EXPECT_GT(summarize(scratch_).row("append_word").peak_bytes, 300000);
  trace({"./program", "300000"});
  EXPECT_THAT(first_row(), StartsWith("make_objects "));
}

TEST_F(OwnCode, SLOW_Tbb) {
  build("tbb_numbers.cpp", "g++ -O1 -g tbb_numbers.cpp -o program -ltbb");
  trace({"./program"});
  EXPECT_EQ(largest().name, "fill");
  EXPECT_GE(largest().peak_bytes, 16 << 20);
}

TEST_F(OwnCode, SLOW_Fortran) {
  build("mesh.f90", "gfortran -g mesh.f90 -o program");
  trace({"./program"});
  const Figures line = largest({"--by", "line"});
  EXPECT_EQ(line.name, "mesh.f90:7");
  EXPECT_EQ(line.peak_bytes, 3200000);
}

TEST_F(OwnCode, SLOW_Ada) {
  build("ledger.adb", "gnatmake -q -g ledger.adb");
  trace({"./ledger"});
  EXPECT_THAT(
      summarize(scratch_).row_names(),
      testing::IsSupersetOf({HasSubstr("open_page"), HasSubstr("add_sums"), HasSubstr("write_note")}));
}

TEST_F(OwnCode, SLOW_OCaml) {
  build("table.ml", "ocamlopt -g table.ml -o program");
  trace({"./program"});
  const Summary tags = summarize(scratch_);
  EXPECT_THAT(tags.rows.at(0).name, HasSubstr("make_table"));
  EXPECT_THAT(tags.rows.at(1).name, HasSubstr("make_squares"));
}

TEST_F(OwnCode, SLOW_RustWithV0Names) {
  build("copy.rs",
        "for g in 0 2; do rustc -Cdebuginfo=$g -Csymbol-mangling-version=v0 copy.rs -o copy$g || exit; done");
  for (const char* program : {"./copy0", "./copy2"}) {
    trace({program});
    const Summary tags = summarize(scratch_);
    EXPECT_EQ(tags.row("copy::copy_input").peak_bytes, 700000) << program;
    EXPECT_EQ(tags.row("copy::make_banner").peak_bytes, 600000) << program;
  }
}

TEST_F(OwnCode, SLOW_FFmpegAndLibpng) {
  build("media.c", "gcc -O1 -g media.c -o program -lavutil -lpng");
  trace({"./program"});
  const Summary tags = summarize(scratch_);
  EXPECT_GE(tags.row("make_frame").peak_bytes, 4000000);
  EXPECT_GE(tags.row("take_from_pool").peak_bytes, 2000000);
  EXPECT_GE(tags.row("make_rows").peak_bytes, 1000000);
}

TEST_F(OwnCode, SLOW_ImageMagick) {
  trace({"/usr/bin/convert", "-size", "1000x1000", "xc:red", "-resize", "50%", "null:"});
  EXPECT_GE(largest().peak_bytes, 8000000);
  EXPECT_THAT(summarize(scratch_).row_names(), Each(Not(ContainsRegex("^(Acquire|Resize).*Memory$"))));
}

TEST_F(OwnCode, SLOW_Java) {
  build("Buffers.java", "javac Buffers.java");
  launch({"java", "-XX:+PreserveFramePointer", "-XX:+UnlockDiagnosticVMOptions", "-XX:+DumpPerfMapAtExit",
          "-Xcomp", "-XX:TieredStopAtLevel=1", "-XX:-Inline", "Buffers"});
  const Summary tags = summarize(scratch_);
  EXPECT_THAT(tags.row_names(), Not(Contains("os::malloc")));
  EXPECT_THAT(tags.rows.at(0).peak_bytes, AllOf(Ge(60000000), Lt(61000000)));
  EXPECT_THAT(first_row(), StartsWith("Buffers.keepFrame"));
  EXPECT_THAT(text({"--stacks=1", "--tag", "Buffers.keepFrame", "--by", "own", "--top", "0"}),
              HasSubstr("JavaMain"));

  launch({"java", "Buffers"});
  EXPECT_THAT(largest().peak_bytes, AllOf(Ge(60000000), Lt(61000000)));
  EXPECT_THAT(summarize(scratch_).warnings, Contains(HasSubstr("run java with -XX:+PreserveFramePointer")));
}

TEST_F(OwnCode, SLOW_NumPy) {
  scratch_.write("grow.py", R"(import numpy
history = []
def record():
    history.append(numpy.ones(10000))
for _ in range(500):
    record()
)");
  trace({"/usr/bin/python3", "grow.py"});
  EXPECT_THAT(first_row(), StartsWith("record "));
  EXPECT_THAT(largest({"--by", "own"}).peak_bytes, AllOf(Ge(40000000), Lt(41000000)));
  EXPECT_THAT(text({"--stacks=1"}), ContainsRegex("record +[^ ]*grow.py:4\n"));
  EXPECT_NE(largest().name, "record");
}

TEST_F(OwnCode, SLOW_Node) {
  scratch_.write("grow.js", R"(const kept = [];
function keepFrame(i) { kept.push(Buffer.alloc(100000, i)); }
for (let i = 0; i < 500; i++) keepFrame(i);
)");
  launch({"node", "--perf-basic-prof", "--interpreted-frames-native-stack", "grow.js"});
  EXPECT_THAT(first_row(), StartsWith("keepFrame "));

  launch({"node", "grow.js"});
  EXPECT_THAT(summarize(scratch_).warnings, Contains(HasSubstr("run node with --perf-basic-prof")));
}

}  // namespace
}  // namespace memlog::test
