// The expected lines and addresses are those that the program itself prints.
#include "symbols/symbolizer.h"

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <cstdlib>
#include <sstream>

#include "support/command.h"

namespace memlog {
namespace {

namespace fs = std::filesystem;
using namespace test;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

struct CallSite {
  uint32_t line = 0;
  uint64_t address = 0;
  uint64_t start = 0;
};

class Symbols : public testing::Test {
 protected:
  void TearDown() override { unsetenv("MEMLOG_DEBUG_PATH"); }

  std::string tool(const Arguments& arguments) { return run_ok({arguments, scratch_.path()}).out; }

  void compile(Arguments command) {
    command.insert(command.end(), {"-c", source_.string(), "-o", "program.o"});
    tool(command);
  }

  /// Builds and runs `program`, and notes the module as the tracer would.
  void build(const Arguments& compiler, Arguments linker = {"gcc"}) {
    compile(compiler);
    linker.insert(linker.end(), {"program.o", "-o", "program"});
    tool(linker);
    std::istringstream lines(tool({program_}));
    CallSite site;
    for (std::string name; lines >> name >> site.line >> site.address >> site.start;) sites_[name] = site;
    note_module();
  }

  void note_module() {
    struct stat status {};
    ASSERT_EQ(stat(program_.c_str(), &status), 0);
    Module module{program_, "", static_cast<uint64_t>(status.st_size),
                  static_cast<uint64_t>(status.st_mtim.tv_sec * 1'000'000'000 + status.st_mtim.tv_nsec)};
    std::istringstream notes(tool({"readelf", "-n", program_}));
    for (std::string word; notes >> word;) {
      if (word == "ID:") notes >> build_id_;
    }
    for (size_t at = 0; at < build_id_.size(); at += 2) {
      module.build_id += static_cast<char>(std::stoi(build_id_.substr(at, 2), nullptr, 16));
    }
    module_ = catalog_.modules.add(module);
  }

  void move_debug_information_to(const fs::path& file) {
    fs::create_directories((scratch_ / file).parent_path());
    tool({"objcopy", "--only-keep-debug", "--compress-debug-sections", program_, file});
    tool({"objcopy", "--strip-all", "--add-gnu-debuglink=" + file.string(), program_});
    note_module();
  }

  std::span<const Symbol> at(uint64_t address) {
    return symbolizer_.symbols_at(catalog_.locations.add({module_, address}));
  }
  std::span<const Symbol> at(const std::string& site) { return at(sites_.at(site).address); }

  std::vector<std::string> described(const std::string& site) {
    std::vector<std::string> frames;
    for (const Symbol& symbol : at(site)) {
      frames.push_back(fmt::format("{} {}:{}", symbol.function, symbol.file, symbol.line));
    }
    return frames;
  }

  std::string frame(const std::string& function, const std::string& site) {
    return fmt::format("{} {}:{}", function, source_.string(), sites_.at(site).line);
  }

  void expect_full_information() {
    EXPECT_THAT(described("hidden"), ElementsAre(frame("hidden", "hidden")));
    EXPECT_THAT(described("nested"),
                ElementsAre(frame("shapes::Box<unsigned long>::fill", "nested"),
                            frame("shapes::pack", "fill"), frame("shapes::ship", "pack")));
    EXPECT_TRUE(at("nested").front().inlined);
    EXPECT_FALSE(at("nested").back().inlined);
    EXPECT_EQ(at("local").front().function, "shapes::Local::touch");
    EXPECT_THAT(at("lambda").front().function, StartsWith("shapes::ship::{lambda"));
    EXPECT_THAT(symbolizer_.warnings(), IsEmpty());
  }

  static std::string offset(uint64_t address) { return fmt::format("program+{:#x}", address); }

  const Scratch scratch_;
  const fs::path source_ = source_path("tests/programs/symbols/call_sites.cpp");
  const std::string program_ = scratch_ / "program";
  std::map<std::string, CallSite> sites_;
  std::string build_id_;
  Catalog catalog_;
  ModuleId module_{};
  Symbolizer symbolizer_{catalog_};
};

class EveryCompiler : public Symbols, public testing::WithParamInterface<Arguments> {};

TEST_P(EveryCompiler, GivesInlinedFunctionsWithQualifiedNamesAndLines) {
  build(GetParam());
  expect_full_information();
}

INSTANTIATE_TEST_SUITE_P(, EveryCompiler,
                         testing::Values(Arguments{"g++", "-O0", "-gdwarf-5"},
                                         Arguments{"g++", "-O2", "-gdwarf-5"},
                                         Arguments{"g++", "-O2", "-gdwarf-4"},
                                         Arguments{"g++", "-O2", "-g", "-flto"},
                                         Arguments{"g++", "-O2", "-gdwarf-5", "-gsplit-dwarf"},
                                         Arguments{"g++", "-O2", "-gdwarf-4", "-gsplit-dwarf"}));
INSTANTIATE_TEST_SUITE_P(SLOW, EveryCompiler,
                         testing::Values(Arguments{"clang++", "-O2", "-gdwarf-5"},
                                         Arguments{"clang++", "-O2", "-gdwarf-5", "-ffunction-sections"},
                                         Arguments{"clang++", "-O2", "-gdwarf-4"},
                                         Arguments{"clang++", "-O2", "-gdwarf-5", "-gsplit-dwarf"}));

TEST_F(Symbols, AProgramAtAFixedAddressReadsTheSame) {
  build({"g++", "-O2", "-g", "-fno-pie"}, {"gcc", "-no-pie"});
  expect_full_information();
}

TEST_F(Symbols, WithoutDebugInformationTheSymbolTableNamesFunctions) {
  build({"g++", "-O2"});
  EXPECT_THAT(described("nested"), ElementsAre("shapes::ship :0"));
  EXPECT_EQ(at("nested").front().signature, "shapes::ship(int)");
  EXPECT_EQ(at("exported").front().function, "exported");
}

TEST_F(Symbols, AStrippedFunctionIsItsStartAndNeverItsNeighbour) {
  build({"g++", "-O0"}, {"gcc", "-s", "-rdynamic"});
  EXPECT_EQ(at("exported").front().function, "exported");
  EXPECT_EQ(at("hidden").front().function, offset(sites_["hidden"].start));
  EXPECT_EQ(at("hidden").front().signature, "");
  EXPECT_EQ(at(0x7000000).front().function, offset(0x7000000));
}

TEST_F(Symbols, FollowsADebugLinkByBuildId) {
  build({"g++", "-O2", "-g"});
  move_debug_information_to(".debug/program.debug");
  expect_full_information();
}

TEST_F(Symbols, FollowsADebugLinkByChecksum) {
  build({"g++", "-O2", "-g"}, {"gcc", "-Wl,--build-id=none"});
  move_debug_information_to("program.debug");
  expect_full_information();
}

TEST_F(Symbols, IgnoresALinkedFileOfAnotherBuild) {
  for (const char* build_id : {"-Wl,--build-id=none", "-Wl,--build-id=sha1"}) {
    build({"g++", "-O0", "-g"}, {"gcc", build_id});
    fs::rename(program_, scratch_ / "other");
    build({"g++", "-O2", "-g"}, {"gcc", build_id});
    move_debug_information_to("program.debug");
    fs::rename(scratch_ / "other", scratch_ / "program.debug");
    EXPECT_THAT(described("hidden"), ElementsAre(offset(sites_["hidden"].start) + " :0"));
  }
}

TEST_F(Symbols, ABuildIdFolderGivesNamesEvenWhenTheProgramIsGone) {
  build({"g++", "-O2", "-g"});
  move_debug_information_to(
      fmt::format("debug/.build-id/{}/{}.debug", build_id_.substr(0, 2), build_id_.substr(2)));
  setenv("MEMLOG_DEBUG_PATH", ("/nonexistent:" + (scratch_ / "debug").string()).c_str(), 1);
  fs::remove(program_);
  expect_full_information();
}

class SharedDebugFile : public Symbols, public testing::WithParamInterface<const char*> {
  void SetUp() override {
    build({"g++", "-O2", "-g"});
    fs::copy(program_, scratch_ / "twin");
    tool({"dwz", "-m", "shared.debug", GetParam(), "-r", "program", "twin"});
    ASSERT_TRUE(fs::exists(scratch_ / "shared.debug"));
  }
};

// GNU's link to the shared file, and DWARF 5's.
INSTANTIATE_TEST_SUITE_P(, SharedDebugFile, testing::Values("--quiet", "--dwarf-5"));

TEST_P(SharedDebugFile, SuppliesTheNames) { expect_full_information(); }

TEST_P(SharedDebugFile, IsNotTrustedWhenItIsAnother) {
  fs::rename(scratch_ / "twin", scratch_ / "shared.debug");
  EXPECT_THAT(described("nested"), ElementsAre("shapes::ship :0"));
  EXPECT_THAT(symbolizer_.warnings(), ElementsAre(HasSubstr("shared.debug")));
}

TEST_F(Symbols, AFifoInPlaceOfASplitUnitCostsOnlyTheInlinedFunctions) {
  build({"g++", "-O2", "-g", "-gsplit-dwarf"});
  ASSERT_TRUE(fs::remove(scratch_ / "program.dwo"));
  ASSERT_EQ(mkfifo((scratch_ / "program.dwo").c_str(), 0600), 0);
  EXPECT_THAT(described("hidden"), ElementsAre(frame("hidden", "hidden")));
  EXPECT_THAT(symbolizer_.warnings(), ElementsAre(HasSubstr("program.dwo")));
}

TEST_F(Symbols, ARebuiltProgramGivesOffsetsAndOneWarning) {
  build({"g++", "-O2", "-g"});
  tool({"g++", "-O0", "-g", source_, "-o", "program"});
  EXPECT_THAT(described("hidden"), ElementsAre(offset(sites_["hidden"].address) + " :0"));
  EXPECT_THAT(described("nested"), ElementsAre(offset(sites_["nested"].address) + " :0"));
  EXPECT_THAT(symbolizer_.warnings(), ElementsAre(StartsWith(program_ + " has changed since the run")));
}

TEST_F(Symbols, ANewTimeIsAChangeOnlyWithoutABuildId) {
  build({"g++", "-O2"});
  tool({"touch", "-d", "2001-01-01", "program"});
  EXPECT_EQ(at("hidden").front().function, "hidden");

  build_id_.clear();
  build({"g++", "-O2"}, {"gcc", "-Wl,--build-id=none"});
  tool({"touch", "-d", "2001-01-01", "program"});
  EXPECT_EQ(at("hidden").front().function, offset(sites_["hidden"].address));
}

TEST_F(Symbols, OnlyRegularElfFilesAreRead) {
  ASSERT_EQ(mkfifo((scratch_ / "fifo").c_str(), 0600), 0);
  scratch_.write("text", "no program");
  fs::create_directory(scratch_ / "folder");
  for (const std::string name : {"absent", "fifo", "folder", "text"}) {
    module_ = catalog_.modules.add({scratch_ / name, "id", 0, 0});
    EXPECT_EQ(at(0x1234).front().function, name + "+0x1234");
  }
  EXPECT_THAT(symbolizer_.warnings(),
              ElementsAre(HasSubstr("No such file"), HasSubstr("not a regular file"),
                          HasSubstr("not a regular file"), HasSubstr("not an ELF file")));
}

TEST_F(Symbols, ATruncatedProgramGivesTheRightNameOrAnOffset) {
  build({"g++", "-O2", "-g"});
  const std::string whole = read_file(program_);
  for (size_t size_bytes = 0; size_bytes < whole.size(); size_bytes += 499) {
    Module module = catalog_.modules[module_];
    module.path = scratch_.write(fmt::format("{}/program", size_bytes), whole.substr(0, size_bytes));
    module_ = catalog_.modules.add(module);
    EXPECT_THAT(at("hidden").back().function, testing::AnyOf("hidden", StartsWith("program+0x")));
  }
}

TEST_F(Symbols, SLOW_ReadsAnotherArchitecture) {
  tool({"aarch64-linux-gnu-g++", "-O0", "-g", source_, "-o", "program"});
  std::istringstream listing(tool({"nm", "-C", "program"}));
  uint64_t start = 0;
  for (std::string line; std::getline(listing, line);) {
    if (line.ends_with(" hidden()")) start = std::stoull(line, nullptr, 16);
  }
  note_module();
  EXPECT_EQ(at(start + 8).back().function, "hidden");
  EXPECT_EQ(at(start + 8).back().file, source_);

  tool({"aarch64-linux-gnu-strip", "program", "-o", "stripped"});
  Module stripped = catalog_.modules[module_];
  stripped.path = scratch_ / "stripped";
  module_ = catalog_.modules.add(stripped);
  EXPECT_EQ(at(start + 8).back().function, fmt::format("stripped+{:#x}", start));
}

TEST_F(Symbols, APackedLogsSymbolsNeedNoFile) {
  const LocationId location =
      catalog_.locations.add({catalog_.modules.add({"/gone/program", "id", 0, 0}), 1});
  catalog_.embedded.problems[catalog_.locations[location].module] = {};
  catalog_.embedded.locations[location].symbols = {{"inner", "inner()", "a.c", 1, true},
                                                   {"outer", "outer()", "a.c", 2, false}};
  EXPECT_EQ(symbolizer_.symbols_at(location).front().function, "inner");
  EXPECT_EQ(symbolizer_.function_at(location).function, "outer");
  EXPECT_THAT(symbolizer_.warnings(), IsEmpty());
}

}  // namespace
}  // namespace memlog
