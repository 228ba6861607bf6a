// Automatic tags on programs whose allocations are known, and on the distribution's stripped ones.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <csignal>

#include "support/programs.h"
#include "support/tracing.h"

namespace memlog::test {
namespace {

using testing::Contains;
using testing::ContainsRegex;
using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::IsSupersetOf;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;

class Tags : public testing::Test {
 protected:
  void trace(const Arguments& arguments, const Environment& settings = {}) {
    run_ok(traced(scratch_, arguments, settings));
  }

  void build_and_trace(Arguments compiler, const std::string& source) {
    compiler.insert(compiler.end(), {source_path("tests/programs/symbols") / source, "-o", "program"});
    run_ok({compiler, scratch_.path()});
    trace({"./program"});
  }

  /// The tags that tell a reader something: no wrapper among them, and not one for the whole program.
  std::vector<std::string> telling_tags(const std::string& wrappers, const Arguments& arguments = {}) {
    const Summary report = summarize(scratch_, arguments);
    EXPECT_THAT(report.row_names(), Each(Not(ContainsRegex(wrappers))));
    for (const Figures& row : report.rows) {
      EXPECT_LT(row.allocations, report.total.allocations * 9 / 10) << row.name;
    }
    return report.row_names();
  }

  const Scratch scratch_;
};

class CppTags : public Tags, public testing::WithParamInterface<Arguments> {};

TEST_P(CppTags, AreTheProgramsOwnFunctionsAndTypes) {
  Arguments compiler = GetParam();
  const bool has_debug_information = compiler.back() != "-g0";
  compiler.insert(compiler.end(), {"-std=c++17", "-pthread"});
  build_and_trace(compiler, "library_users.cpp");

  const Summary tags = summarize(scratch_);
  EXPECT_THAT(tags.warnings, IsEmpty());
  EXPECT_THAT(tags.row_names(), Each(Not(ContainsRegex("^(std::|__gnu_cxx::|operator new)"))));
  EXPECT_EQ(tags.row("core::make_many<Vertex>").allocated_bytes, 2400);
  EXPECT_EQ(tags.row("count_words").allocations, 50);
  EXPECT_EQ(tags.row("Scene::operator()").allocations, 2);
  EXPECT_EQ(tags.row("make_title").allocated_bytes, 5001);
  EXPECT_THAT(summarize(scratch_, {"--view", "leaks"}).rows, IsEmpty());
  if (!has_debug_information) return;

  EXPECT_EQ(tags.row("keep_secrets").allocated_bytes, 7000);
  EXPECT_THAT(tags.row_names(), Contains(StartsWith("main::{lambda")));
  const Summary types = summarize(scratch_, {"--by", "type"});
  EXPECT_EQ(types.row("Vertex").allocated_bytes, 2400);
  EXPECT_EQ(types.row("Secret").allocated_bytes, 7000);
  EXPECT_EQ(types.row("Mesh").allocated_bytes, 1001);
  EXPECT_EQ(types.row("Texture").allocations, 1);
  EXPECT_EQ(types.row("std::string").allocated_bytes, 5001);
  EXPECT_EQ(types.row("std::map<std::string, int> node").allocations, 50);
  EXPECT_EQ(types.row("std::list<double> node").allocations, 30);
  EXPECT_EQ(types.row("std::unordered_map<int, long> node").allocations, 40);
  EXPECT_THAT(types.row_names(), Contains("std::unordered_map<int, long> buckets"));
}

INSTANTIATE_TEST_SUITE_P(, CppTags,
                         testing::Values(Arguments{"g++", "-O0", "-g"}, Arguments{"g++", "-O2", "-g"},
                                         Arguments{"g++", "-O2", "-g0"}));
INSTANTIATE_TEST_SUITE_P(SLOW, CppTags, testing::Values(Arguments{"clang++", "-O2", "-g"}));

class RustTags : public Tags, public testing::WithParamInterface<Arguments> {};

TEST_P(RustTags, AreTheProgramsOwnFunctions) {
  build_and_trace(GetParam(), "collections.rs");
  const Summary tags = summarize(scratch_);
  EXPECT_EQ(tags.row("collections::make_numbers").allocated_bytes, 8000);
  EXPECT_GT(tags.row("collections::index_words").allocations, 100);
  EXPECT_THAT(tags.row_names(), Each(Not(ContainsRegex("^<?(alloc|core|std|hashbrown)::|__r"))));

  const Summary leaks = summarize(scratch_, {"--view", "leaks"});
  EXPECT_THAT(leaks.row_names(), UnorderedElementsAre("collections::leak"));
  EXPECT_EQ(leaks.total.live_bytes, 4321);
}

INSTANTIATE_TEST_SUITE_P(SLOW, RustTags,
                         testing::Values(Arguments{"rustc", "-g"},
                                         Arguments{"rustc", "-O", "-Csymbol-mangling-version=v0"}));

TEST_F(Tags, DefaultSuppressionsLeaveExactlyTheProgramsLeaks) {
  trace({compile("symbols/runtime_blocks.cpp", {"-pthread"})});
  const Summary leaks = summarize(scratch_, {"--view", "leaks"});
  EXPECT_EQ(leaks.total.live_blocks, 3) << testing::PrintToString(leaks.row_names());
  EXPECT_EQ(leaks.row("leak_at_start").live_bytes, 111);
  EXPECT_EQ(leaks.row("leak_in_thread").live_bytes, 13);

  scratch_.write("known", "leak:^leak_\n");
  EXPECT_EQ(summarize(scratch_, {"--view", "leaks", "--suppressions", "known"}).total.live_blocks, 1);
}

TEST_F(Tags, AProgramRebuiltSinceTheRunIsShownAsOffsets) {
  build_and_trace({"g++", "-O0", "-g", "-pthread"}, "runtime_blocks.cpp");
  std::filesystem::copy_file(compile("symbols/runtime_blocks.cpp", {"-pthread"}), scratch_ / "program",
                             std::filesystem::copy_options::overwrite_existing);
  const Summary report = summarize(scratch_);
  EXPECT_THAT(report.warnings, UnorderedElementsAre(HasSubstr("program has changed since the run")));
  EXPECT_THAT(report.row_names(), Contains(StartsWith("program+0x")));
  EXPECT_THAT(report.row_names(), Each(Not(HasSubstr("leak_"))));
}

TEST_F(Tags, NameSqlitesParts) {
  trace({"sqlite3", ":memory:",
         "create table t as select value, hex(randomblob(20)) h from generate_series(1, 2000);"
         "create index i on t(h); select count(distinct substr(h, 1, 3)) from t;"});
  EXPECT_THAT(telling_tags("sqlite3.*([mM]alloc|[rR]ealloc)"), Contains(StartsWith("sqlite3Vdbe")));
  const Summary named = summarize(scratch_, {"--rule", "skip=*+0x*"});
  EXPECT_THAT(named.row_names(), Each(Not(HasSubstr("+0x"))));
  EXPECT_THAT(named.row_names(), Contains("sqlite3BtreeInsert"));
}

TEST_F(Tags, WithoutANameSayWhomTheyAllocateFor) {
  scratch_.write("program.c", R"(
    #include <stdlib.h>
    static void* hidden(int size) { return malloc(size); }
    void little(void) { for (int i = 0; i < 9; i++) hidden(1000); }
    void much(void) { hidden(10000); }
    int main(void) { little(); much(); })");
  run_ok({{"gcc", "-O0", "-s", "-rdynamic", "program.c", "-o", "program"}, scratch_.path()});
  trace({"./program"});
  EXPECT_THAT(run_ok(report_command(scratch_, {"--format", "json"})).out,
              HasSubstr(R"("named_caller":"much")"));
}

TEST_F(Tags, NamePythonsParts) {
  trace({"/usr/bin/python3", "-c", "import json; json.dumps([{str(i): [i]} for i in range(3000)])"},
        {{"PYTHONMALLOC", "malloc"}});
  EXPECT_THAT(telling_tags("^(PyMem_|PyObject_.*alloc|_PyObject_.*New|PyType_GenericAlloc)"),
              Contains(StartsWith("PyUnicode_")));
}

TEST_F(Tags, NameJqsParts) {
  trace({"jq", "-n", "[range(2000) | {a: tostring}] | length"});
  EXPECT_THAT(telling_tags("^jv_mem_"), Contains(StartsWith("jv_")));
}

TEST_F(Tags, NamePerlsParts) {
  trace({"perl", "-e", R"(my %h; $h{$_} = ["x" x $_] for 1..2000)"});
  EXPECT_THAT(telling_tags("^Perl_(safesys|savepv)"), Contains(StartsWith("Perl_av_")));
}

TEST_F(Tags, SLOW_NameRedissPartsAndCommands) {
  Background server(
      traced(scratch_, {"redis-server", "--port", "0", "--unixsocket", "socket", "--save", ""}));
  server.wait_until([&] { return exists(scratch_ / "socket"); });
  run_ok({{"redis-benchmark", "-s", "socket", "-t", "set,lpush", "-n", "2000", "-r", "2000", "-c", "2"},
          scratch_.path()});
  server.stop(SIGTERM);
  EXPECT_THAT(telling_tags("^(z.*alloc|_?sdsnewlen)"), Contains(StartsWith("dict")));
  EXPECT_THAT(summarize(scratch_, {"--rule", "{function} = *Command"}).row_names(),
              IsSupersetOf({"setGenericCommand", "pushGenericCommand"}));
}

TEST_F(Tags, NameWhatHoldsTheCompilersCollectedPages) {
  trace({"g++", "-fsyntax-only", scratch_.write("unit.cpp", "#include <map>\n#include <string>\n")});
  EXPECT_THAT(telling_tags("^(ggc_internal|xmalloc|xcalloc)", {"--view", "mapped"}),
              Contains(ContainsRegex("^(make_node|copy_node|make_tree_vec|build_.*)$")));
}

}  // namespace
}  // namespace memlog::test
