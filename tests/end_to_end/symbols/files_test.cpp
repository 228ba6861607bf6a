// Names, wherever the files are by the time of the report, and in whichever form and language.
#include <elfutils/libdwfl.h>
#include <gmock/gmock.h>

#include <csignal>
#include <cstring>

#include "end_to_end/symbols/names.h"
#include "memlog/analysis.h"

namespace memlog::test {
namespace {

namespace fs = std::filesystem;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;

/// The program is table.c, as app/prog.
class Program : public Names {
 protected:
  static std::string built(const Arguments& flags = {}) { return compile("symbols/table.c", flags); }
  static std::string another_build() { return built({"-O0"}); }

  void trace_program(const Arguments& flags = {}) {
    place(built(flags), "app/prog");
    trace({"app/prog"});
  }
  void trace_stripped() {
    place(built(), "app/prog");
    shell("objcopy --only-keep-debug app/prog prog.debug; strip app/prog");
    trace({"app/prog"});
  }
  void move_under(const std::string& root) { shell("mkdir -p " + root + "$PWD; mv app " + root + "$PWD"); }
  std::string name(const Arguments& arguments = {}) { return name_of(3000000, arguments); }

  const testing::Matcher<std::string> an_offset_ = StartsWith("prog+0x");
};

TEST_F(Program, UnderASysrootIsNamedByFlagVariableAndLibrary) {
  trace_program();
  move_under("image");
  EXPECT_THAT(name(), an_offset_);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("--sysroot")));
  EXPECT_EQ(name({"--sysroot", "image"}), "grab");
  EXPECT_THAT(warnings_, IsEmpty());

  Analysis analysis({scratch_ / "memory.log"});
  Query query;
  EXPECT_THAT(analysis.report(query).rows.at(0).name, an_offset_);
  query.sysroot = scratch_ / "image";
  EXPECT_EQ(analysis.report(query).rows.at(0).name, "grab");

  run_ok(report_command(scratch_, {"--sysroot", "image", "-o", "run.packed"}));
  EXPECT_EQ(name({"run.packed"}), "grab");
  run_ok(
      report_command(scratch_, {"run.packed", "--sysroot=image", "--baseline=memory.log", "--max-growth=0"}));
  settings_["MEMLOG_SYSROOT"] = "image";
  EXPECT_EQ(name(), "grab");
}

TEST_F(Program, TheLauncherPassesOnTheSysroot) {
  place(built(), "app/prog");
  fs::create_directory(scratch_ / "image");
  const Outcome outcome = run_ok({{build_path("memlog"), "--sysroot", "image", "--top", "1", "sh", "-c",
                                   "app/prog; mkdir -p image$PWD; mv app image$PWD"},
                                  scratch_.path()});
  EXPECT_THAT(outcome.err, HasSubstr("grab"));
}

TEST_F(Program, ASysrootThatIsNoFolderIsRefusedBeforeTheRun) {
  const Outcome outcome =
      run({{build_path("memlog"), "--sysroot", "absent", "touch", "ran"}, scratch_.path()});
  EXPECT_NE(outcome.status, 0);
  EXPECT_THAT(outcome.err, HasSubstr("the sysroot absent: No such file"));
  EXPECT_FALSE(fs::exists(scratch_ / "ran"));
}

TEST_F(Program, LinksAndDebugFilesStayInsideTheSysroot) {
  trace_stripped();
  const std::string id = build_id_of("app/prog");
  shell("mkdir -p image$PWD image/usr/lib/debug/.build-id/" + id.substr(0, 2) +
        "; mv app image/real; ln -s /../real image$PWD/app; mv prog.debug image/kept; "
        "ln -s /kept image/usr/lib/debug/.build-id/" +
        id.substr(0, 2) + "/" + id.substr(2) + ".debug");
  EXPECT_EQ(name({"--sysroot", "image"}), "grab");
  shell("rm image/kept; ln -s /kept image/kept");
  EXPECT_THAT(name({"--sysroot", "image"}), an_offset_);
  EXPECT_THAT(warnings_, Each(Not(HasSubstr("can't be read"))));
}

TEST_F(Program, WithoutABuildIdSurvivesAnArchiveButNotAnotherTime) {
  trace_program({no_build_id});
  shell("mkdir image; tar --format=ustar -c $PWD/app 2>/dev/null | tar -xC image; rm -r app");
  EXPECT_EQ(name({"--sysroot", "image"}), "grab");
  shell("touch -d 2001-01-01 image$PWD/app/prog");
  EXPECT_THAT(name({"--sysroot", "image"}), an_offset_);
}

TEST_F(Program, IsFoundByBuildIdInEveryLayoutAndAnotherBuildInNone) {
  trace_program();
  const std::string id = build_id_of("app/prog");
  const std::string by_id = ".build-id/" + id.substr(0, 2) + "/" + id.substr(2);
  fs::remove_all(scratch_ / "app");
  settings_["MEMLOG_DEBUG_PATH"] = "absent:store";
  for (const std::string& file :
       Arguments{by_id, by_id + ".debug", by_id + "/elf", "prog", "v1/bin/renamed"}) {
    place(built(), "store/" + file);
    EXPECT_EQ(name(), "grab") << file;
    EXPECT_THAT(warnings_, IsEmpty());
    place(another_build(), "store/" + file);
    EXPECT_THAT(name(), an_offset_) << file;
    fs::remove_all(scratch_ / "store");
  }
}

TEST_F(Program, AStrippedCopyDoesNotHideTheDebugFile) {
  trace_stripped();
  shell("mkdir store; cp app/prog store/a; mv prog.debug store/z");
  settings_["MEMLOG_DEBUG_PATH"] = "store";
  EXPECT_EQ(name(), "grab");
}

TEST_F(Program, AnotherBuildUnderTheSysrootGivesNoNames) {
  trace_program();
  place(another_build(), "app/prog");
  move_under("image");
  EXPECT_THAT(name({"--sysroot", "image"}), an_offset_);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("has changed since the run")));
}

TEST_F(Program, ADebugLinkToAnotherBuildIsNamedAsTheCause) {
  trace_stripped();
  shell("mv prog.debug app; cd app; objcopy --add-gnu-debuglink=prog.debug prog");
  place(another_build(), "app/prog.debug");
  EXPECT_THAT(name(), an_offset_);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("prog.debug is from another build")));
}

TEST_F(Program, IsNamedWhileItRunsThoughItWasUpgraded) {
  place(built(), "app/prog");
  Background program(traced(scratch_, {"app/prog", "wait"}));
  program.wait_for_output("ready");
  fs::remove(scratch_ / "app/prog");
  place(another_build(), "app/prog");
  EXPECT_EQ(name({"--by", "line"}), "table.c:7");
  program.stop(SIGKILL);
  EXPECT_THAT(name(), an_offset_);
}

class Container : public Program {
 protected:
  void SetUp() override {
    if (run({{"unshare", "-Urmpf", "--mount-proc", "true"}}).status != 0)
      GTEST_SKIP() << "no user namespaces";
    place(built(), "prog");
    shell(
        "objcopy --only-keep-debug prog prog.debug; objcopy -S --add-gnu-debuglink=prog.debug prog; mkdir "
        "app");
  }

  /// Only there does app/ hold the program and its debug file.
  Command inside(const std::string& script) {
    return {{"unshare", "-Urmpf", "--kill-child", "--mount-proc", "sh", "-ec",
             "mount -t tmpfs none app; mv prog prog.debug app; LD_PRELOAD=$0 " + script,
             build_path("libmemlog.so")},
            scratch_.path()};
  }
};

TEST_F(Container, GivesItsFilesWhileTheProgramRuns) {
  Background container(inside("app/prog wait"));
  container.wait_for_output("ready");
  EXPECT_EQ(name(), "grab");
}

TEST_F(Container, GivesItsFilesAfterTheProgramHasEnded) {
  Background container(inside("app/prog; echo ready; sleep 1000"));
  container.wait_for_output("ready");
  EXPECT_EQ(name(), "grab");
  EXPECT_THAT(warnings_, IsEmpty());
}

class MiniDebugInfo : public Program {
 protected:
  /// As gdb's manual makes it, and then changed by `spoil`.
  void trace_with(const std::string& source, const std::string& spoil = "true") {
    place(built(), "app/prog");
    shell("objcopy --only-keep-debug " + source +
          " mini; objcopy -S --keep-symbol=load_table mini; xz -f mini; " + spoil +
          "; strip app/prog; objcopy --add-section .gnu_debugdata=mini.xz app/prog");
    trace({"app/prog"});
  }
};

TEST_F(MiniDebugInfo, NamesAStrippedProgramsFunctions) {
  trace_with(built());
  EXPECT_EQ(name(), "load_table");
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(MiniDebugInfo, GivesWayToADebugFile) {
  trace_with(built());
  place(built(), "store/prog");
  settings_["MEMLOG_DEBUG_PATH"] = "store";
  EXPECT_EQ(name(), "grab");
}

TEST_F(MiniDebugInfo, ThatIsCutOffOrAnothersGivesNoNames) {
  trace_with(built(), "truncate -s -40 mini.xz");
  EXPECT_THAT(name(), an_offset_);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr(".gnu_debugdata that can't be read (damaged")));
  trace_with(another_build());
  EXPECT_THAT(name(), an_offset_);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("from another build")));
}

TEST_F(Program, APackedLogIsNamedWhenTheDebugFileTurnsUp) {
  trace_stripped();
  run_ok(report_command(scratch_, {"-o", "run.packed"}));
  shell("rm -r app memory.log");
  settings_["MEMLOG_DEBUG_PATH"] = "store";
  place(another_build(), "store/prog");
  EXPECT_THAT(name({"run.packed"}), an_offset_);
  EXPECT_THAT(warnings_, Each(Not(HasSubstr("can't be read"))));

  shell("mv prog.debug store");
  EXPECT_EQ(name({"run.packed"}), "grab");
  EXPECT_THAT(warnings_, IsEmpty());
  Command repack = report_command(scratch_, {"run.packed", "-o", "named.packed"});
  repack.environment = settings_;
  run_ok(repack);
  settings_.clear();
  EXPECT_EQ(name({"named.packed", "--by", "line"}), "table.c:7");
}

TEST_F(Program, APackedLogsWarningGoesWhenTheBinaryTurnsUp) {
  trace_program();
  move_under("image");
  run_ok(report_command(scratch_, {"-o", "run.packed"}));
  EXPECT_THAT(name({"run.packed"}), an_offset_);
  EXPECT_THAT(warnings_, ElementsAre(HasSubstr("can't be read")));
  EXPECT_EQ(name({"run.packed", "--sysroot", "image"}), "grab");
  EXPECT_THAT(warnings_, IsEmpty());
}

TEST_F(Program, APackedLogKeepsItsNamesBesideAStrippedBinary) {
  trace_program({"-g0"});
  run_ok(report_command(scratch_, {"-o", "run.packed"}));
  shell("strip app/prog");
  EXPECT_EQ(name({"run.packed"}), "load_table");
}

class Debuginfod : public Program {
 protected:
  void SetUp() override {
    trace_stripped();
    id_ = build_id_of("app/prog");
    server_.wait_for_output(" is the port");
    settings_ = {{"DEBUGINFOD_URLS", "http://127.0.0.1:" + std::to_string(std::stoi(server_.out_so_far()))},
                 {"DEBUGINFOD_CACHE_PATH", scratch_ / "cache"},
                 {"no_proxy", "*"}};
  }
  void serve(const std::string& file, const std::string& kind) { place(file, "buildid/" + id_ + "/" + kind); }

  Background server_{{{"python3", source_path("tests/programs/symbols/file_server.py")}, scratch_.path()}};
  std::string id_;
};

TEST_F(Debuginfod, FetchesADebugFileOnceAndOnlyWhenAsked) {
  serve(scratch_ / "prog.debug", "debuginfo");
  const auto urls = settings_.extract("DEBUGINFOD_URLS");
  EXPECT_THAT(name(), an_offset_);
  EXPECT_THAT(server_.out_so_far(), Not(HasSubstr("buildid")));
  Command loading = report_command(scratch_);
  loading.environment["LD_DEBUG"] = "files";
  EXPECT_THAT(run_ok(loading).err, AllOf(HasSubstr("libdw.so"), Not(HasSubstr("libdebuginfod"))));

  settings_[urls.key()] = urls.mapped();
  EXPECT_EQ(name(), "grab");
  EXPECT_THAT(warnings_, IsEmpty());
  server_.stop(SIGKILL);
  EXPECT_EQ(name(), "grab");
}

TEST_F(Debuginfod, FetchesABinaryThatIsGone) {
  serve(built(), "executable");
  fs::remove(scratch_ / "app/prog");
  EXPECT_EQ(name(), "grab");
}

TEST_F(Debuginfod, AnotherBuildFromTheServerGivesNoNames) {
  serve(another_build(), "debuginfo");
  EXPECT_THAT(name(), an_offset_);
  EXPECT_THAT(server_.out_so_far(), HasSubstr(id_));
}

TEST_F(Debuginfod, AServerThatIsDownIsAWarning) {
  server_.stop(SIGKILL);
  EXPECT_THAT(name(), an_offset_);
  EXPECT_THAT(warnings_, Contains(HasSubstr("DEBUGINFOD_URLS failed (Connection refused)")));
}

bool has_elfutils(const char* version) { return strverscmp(dwfl_version(nullptr), version) >= 0; }

TEST_F(Program, ZstdSectionsAreReadOrNamedAsTheCause) {
  place(built(), "app/prog");
  if (run({{"objcopy", "--compress-debug-sections=zstd", "app/prog"}, scratch_.path()}).status != 0)
    GTEST_SKIP() << "this objcopy has no zstd";
  trace({"app/prog"});
  if (has_elfutils("0.189")) {
    EXPECT_EQ(name({"--by", "line"}), "table.c:7");
  } else {
    EXPECT_EQ(name({"--by", "line"}), "load_table");
    EXPECT_THAT(warnings_, ElementsAre(HasSubstr("compressed with zstd")));
  }
}

TEST_F(Program, APackageOfSplitUnitsIsReadOrNamedAsTheCause) {
  shell("gcc -O1 -gdwarf-4 -gsplit-dwarf -c " + source_path("tests/programs/symbols/table.c").string() +
        "; gcc table.o -o prog; dwp -e prog; rm table.dwo");
  trace({"./prog"});
  if (has_elfutils("0.191")) {
    EXPECT_EQ(name(), "grab");
    EXPECT_THAT(warnings_, IsEmpty());
  } else {
    EXPECT_EQ(name(), "load_table");
    EXPECT_THAT(warnings_, ElementsAre(AllOf(HasSubstr("can't read"), HasSubstr("prog.dwp"))));
  }
}

class Language : public Names {
 protected:
  void build_and_trace(const std::string& script) {
    shell("cp " + source_path("tests/programs/symbols").string() + "/shop* .; " + script);
    trace({"./shop"});
  }
};

TEST_F(Language, SLOW_DHasItsOwnNames) {
  for (const std::string flags : {"-g", ""}) {
    build_and_trace("gdc shop.d -o shop " + flags);
    EXPECT_EQ(name_of(3000000), "shop.Cart.grow");
    EXPECT_EQ(name_of(2000000), "shop.stock!(long).stock");
  }
}

TEST_F(Language, SLOW_AdaHasItsOwnNames) {
  for (const std::string flags : {"", "-g", "-g -O2"}) {
    build_and_trace("gcc -g -c shop_helper.c; gnatmake -f -q shop.adb " + flags + " -largs shop_helper.o");
    EXPECT_EQ(name_of(3000000), "shop.cart.grow") << flags;
    EXPECT_EQ(name_of(2000000), "shop") << flags;
    EXPECT_EQ(name_of(1000000), "helper__in_c") << flags;
  }
}

TEST_F(Language, SLOW_OCamlHasItsOwnNames) {
  for (const std::string flags : {"-g", ""}) {
    build_and_trace("ocamlopt shop.ml -o shop " + flags);
    EXPECT_EQ(name_of(30000000), "Shop.grow_cart");
  }
}

}  // namespace
}  // namespace memlog::test
