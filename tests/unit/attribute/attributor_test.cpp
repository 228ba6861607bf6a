#include "attribute/attributor.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "attribute/suppressions.h"
#include "memlog/analysis.h"
#include "support/scratch.h"
#include "text/glob.h"

namespace memlog {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;
using testing::ThrowsMessage;

/// A function that holds a `+0x` is unnamed.
struct Made {
  Made(const char* function, const char* module = "/bin/program", const char* file = "", uint32_t line = 0)
      : symbol{function, std::string(function).find("+0x") == std::string::npos ? function : "", file, line},
        module(module) {}

  Symbol symbol;
  std::string module;
};

Made rust(const char* function) {
  Made frame(function);
  frame.symbol.rust = true;
  return frame;
}

Made inlined(const char* function, const char* file) {
  Made frame(function, "/bin/program", file);
  frame.symbol.inlined = true;
  return frame;
}

Made libc(const char* function) { return {function, "/lib/libc.so.6"}; }
Made loader(const char* function) { return {function, "/lib/ld-linux-x86-64.so.2"}; }

class Attribution : public testing::Test {
 protected:
  /// Frames are innermost first.
  SiteId site(const std::vector<Made>& frames, const std::string& tag = "") {
    StackId stack = StackId::empty;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
      stack = catalog_.stacks.add({location(*frame), stack});
    return catalog_.sites.add({stack, tag.empty() ? NameId::none : catalog_.names.add(tag)});
  }

  LocationId location(const Made& frame) {
    auto [module, is_new] = modules_.try_emplace(frame.module);
    if (is_new) module->second = catalog_.modules.add({frame.module, "", 0, 0});
    const LocationId location = catalog_.locations.add({module->second, catalog_.locations.size()});
    catalog_.embedded.problems[module->second];
    catalog_.embedded.locations[location] = {{frame.symbol}, {}};
    return location;
  }

  /// Reads the query on first use.
  Attributor& attributor() {
    return attributor_ ? *attributor_ : attributor_.emplace(catalog_, symbolizer_, query_);
  }

  std::string label(const std::vector<Made>& frames, GroupBy by = GroupBy::tag) {
    return attributor().label(site(frames), by);
  }
  std::string type(std::vector<Made> frames) {
    frames.emplace_back("main");
    return label(frames, GroupBy::type);
  }
  bool is_wrapper(const Made& frame) { return label({frame, "caller"}) == "caller"; }
  bool is_suppressed(const std::vector<Made>& frames) { return attributor().is_suppressed(site(frames)); }

  const test::Scratch scratch_;
  Query query_;
  Catalog catalog_;
  Symbolizer symbolizer_{catalog_};
  std::map<std::string, ModuleId> modules_;
  std::optional<Attributor> attributor_;
};

TEST_F(Attribution, AnExplicitTagBeatsARuleWhichBeatsTheFunction) {
  query_.rule_lines = {"parser = yyparse"};
  const SiteId scoped = site({"lex", "yyparse"}, "startup/config");
  EXPECT_EQ(attributor().label(scoped, GroupBy::tag), "startup/config");
  EXPECT_EQ(attributor().label(scoped, GroupBy::function), "lex");
  EXPECT_EQ(label({"lex", "yyparse"}), "parser");
  EXPECT_EQ(label({"lex", "main"}), "lex");
  EXPECT_EQ(label({"strdup", "xstrdup"}), "?");
  EXPECT_EQ(label({}), "?");
}

TEST_F(Attribution, KnowsTheUsualWrappers) {
  for (const char* name :
       {"xmalloc", "xrealloc", "zmalloc", "ztrycalloc_usable", "g_strdup", "sqlite3DbMallocRawNN",
        "sqlite3Realloc", "jv_mem_alloc", "Perl_safesysmalloc", "Perl_savepvn", "PyObject_Malloc",
        "PyMem_RawCalloc", "_PyObject_GC_New", "PyType_GenericAlloc", "operator new[]", "Node::operator new",
        "std::vector<Vertex>::push_back"}) {
    EXPECT_TRUE(is_wrapper(name)) << name;
  }
  EXPECT_TRUE(is_wrapper({"anything", "/lib/libjemalloc.so.2"}));
}

TEST_F(Attribution, AProgramsOwnFunctionIsNoWrapper) {
  for (const char* name :
       {"load<std::vector<int>>", "Cache<std::string>::fill", "mystd::fill", "core::Engine::start",
        "alloc::Arena::grow", "zoo::allocate", "zone_allocator_init", "xml::prealloc", "test_malloc",
        "A::operator std::string", "run<&xstrdup>"}) {
    EXPECT_FALSE(is_wrapper(name)) << name;
  }
}

TEST_F(Attribution, AnInlinedFunctionOfTheLibrarysHeadersIsAWrapper) {
  EXPECT_TRUE(is_wrapper(inlined("allocate", "/usr/include/c++/12/bits/new_allocator.h")));
  EXPECT_FALSE(is_wrapper(inlined("allocate", "/src/arena.h")));
  // With a line table and no more, a function's line may lie in whatever was inlined into it.
  EXPECT_FALSE(is_wrapper({"main", "/bin/program", "/usr/include/c++/12/bits/new_allocator.h"}));
}

TEST_F(Attribution, ARustMethodIsAWrapperOnlyIfItsTypeAndTraitAreTheLibrarys) {
  for (const char* name :
       {"alloc::raw_vec::RawVec<T,A>::grow_one", "<alloc::vec::Vec<demo::Row>>::push",
        "<alloc::vec::Vec<T,A> as core::clone::Clone>::clone", "<str as alloc::string::ToString>::f",
        "<&mut alloc::string::String as core::fmt::Write>::write_str", "<[demo::Row]>::to_vec",
        "<core::iter::Map<I, fn(u8) -> u8> as core::iter::Iterator>::fold"}) {
    EXPECT_TRUE(is_wrapper(rust(name))) << name;
  }
  for (const char* name : {"demo::fill", "<demo::Row as core::clone::Clone>::clone", "<demo::Table<u8>>::new",
                           "<alloc::vec::Vec<u8> as demo::Encode>::encode", "<T as demo::Encode>::encode"}) {
    EXPECT_FALSE(is_wrapper(rust(name))) << name;
  }
}

TEST_F(Attribution, UnnamedFramesBelongToTheWrapperThatCallsThem) {
  EXPECT_EQ(label({"program+0x10", "sqlite3Malloc", "sqlite3VdbeExec"}), "sqlite3VdbeExec");
  EXPECT_EQ(label({"program+0x10", "program+0x20", "xmalloc", "program+0x30", "main"}), "program+0x30");
  EXPECT_EQ(label({"program+0x10", "parse", "xmalloc", "main"}), "program+0x10");
  EXPECT_EQ(label({"program+0x10", "program+0x20"}), "program+0x10");
}

TEST_F(Attribution, TheProgramsCodeIsNoPartOfWhatCallsItBack) {
  EXPECT_EQ(label({"program+0x10", "std::thread::_State_impl<F>::_M_run", "main"}), "program+0x10");
  EXPECT_EQ(label({"program+0x10", {"std::ostream::flush", "/lib/libstdc++.so.6"}, "main"}), "program+0x10");
  EXPECT_EQ(label({"program+0x10", libc("libc.so.6+0x10"), libc("getline"), "main"}), "program+0x10");
}

TEST_F(Attribution, ALambdaInlinedIntoItsInvokerKeepsItsName) {
  EXPECT_EQ(label({"std::thread::_State_impl<std::thread::_Invoker<std::tuple<main::{lambda#1}>>>::_M_run",
                   "start"}),
            "main::{lambda#1}");
  EXPECT_EQ(label({"std::_Function_handler<void (int), run<int>::{lambda#2}>::_M_invoke", "main"}),
            "run<int>::{lambda#2}");
  EXPECT_EQ(label({"std::_Function_handler<void (int), void (*)(int)>::_M_invoke", "main"}), "main");
}

TEST_F(Attribution, TheCLibrarysDebugSymbolsMoveNoMemory) {
  EXPECT_EQ(label({libc("libc.so.6+0x10"), "main"}), "main");
  EXPECT_EQ(label({libc("__fopen_internal"), "main"}), "main");
  EXPECT_EQ(label({libc("libc.so.6+0x10"), libc("realpath"), "main"}), "main");
  EXPECT_EQ(label({libc("realpath_stk"), libc("realpath"), "main"}), "main");
  EXPECT_EQ(label({libc("_IO_file_doallocate"), libc("puts"), "main"}), "_IO_file_doallocate");
}

TEST_F(Attribution, LineAndModuleAreThoseOfTheFirstFunctionThatIsNoWrapper) {
  const std::vector<Made> frames = {
      libc("strdup"), {"load", "/lib/libfoo.so.1", "/src/a/util.c", 12}, "main"};
  EXPECT_EQ(label(frames, GroupBy::line), "util.c:12");
  EXPECT_EQ(label(frames, GroupBy::module), "libfoo.so.1");
  EXPECT_EQ(label({{"save", "/lib/libfoo.so.1", "/src/b/util.c", 12}}, GroupBy::line), "b/util.c:12");
  EXPECT_EQ(label(frames, GroupBy::line), "util.c:12");
  EXPECT_THAT(attributor().warnings(), IsEmpty());
  EXPECT_EQ(label({"main"}, GroupBy::line), "main");
  EXPECT_THAT(attributor().warnings(), ElementsAre(HasSubstr("program have no line numbers")));
}

TEST_F(Attribution, SaysOnceHowToGetMissingNames) {
  label({"program+0x10", "xmalloc", "main"});
  label({{"libstdc++.so.6+0x10", "/lib/libstdc++.so.6"}});
  EXPECT_THAT(attributor().warnings(), IsEmpty());
  label({"program+0x20"});
  label({{"libfoo.so+0x20", "/lib/libfoo.so"}});
  EXPECT_THAT(attributor().warnings(),
              ElementsAre(AllOf(HasSubstr("libfoo.so, program"), HasSubstr("-dbgsym"))));
}

TEST_F(Attribution, TypesAreSpelledAsAPersonWould) {
  EXPECT_EQ(type({"std::allocator<Vertex>::allocate", "std::make_unique<Mesh>"}), "Vertex");
  EXPECT_EQ(type({"operator new[]", "std::make_unique<float []>"}), "float");
  EXPECT_EQ(type({"std::allocator<std::_Rb_tree_node<std::pair<const char* const, int>>>::allocate"}),
            "std::map<const char*, int> node");
  EXPECT_EQ(type({"std::allocator<std::_Rb_tree_node<std::pair<int, int>>>::allocate"}),
            "std::set<std::pair<int, int>> node");
  EXPECT_EQ(type({"std::allocator<std::__tree_node<std::__value_type<int, long>, void*>>::allocate"}),
            "std::map<int, long> node");
  EXPECT_EQ(type({"std::allocator<std::_Rb_tree_node<int>>::allocate", "std::multiset<int>::insert"}),
            "std::multiset<int> node");
  EXPECT_EQ(type({"std::allocator<char>::allocate", "std::string::_M_create"}), "std::string");
  EXPECT_EQ(type({"std::allocator<char>::allocate", "std::vector<char>::resize"}), "char");
}

TEST_F(Attribution, WhatAConstructorAllocatesIsNotOfItsType) {
  EXPECT_EQ(type({"operator new", "Mesh::Mesh", "std::make_unique<Mesh>"}), "Mesh::Mesh");
}

TEST_F(Attribution, TheInnermostMatchingFrameWinsAndThenTheEarliestLine) {
  query_.rule_lines = {"outer = main", "first = pars*", "second = *arse"};
  EXPECT_EQ(label({"lex", "parse", "main"}), "first");
  EXPECT_EQ(label({"lex", "main"}), "outer");
  EXPECT_THAT(attributor().warnings(), IsEmpty());
}

TEST_F(Attribution, RulesMatchFunctionsFilesAndModules) {
  query_.rule_lines = {"parser = */src/parse/*",
                       "tls = libssl.so*",
                       "cmd:{function} = *Command",
                       "{module} = /opt/*",
                       "{file} = *_impl",
                       "skip = my_checked_alloc*",
                       "one = one.c",
                       "equal = *operator==",
                       "body = *{lambda#1}"};
  EXPECT_EQ(label({{"f", "/bin/program", "/home/src/parse/a.c"}}), "parser");
  EXPECT_EQ(label({{"f", "/home/src/parse/program"}}), "f");
  EXPECT_EQ(label({{"f", "/lib/libssl.so.3"}}), "tls");
  EXPECT_EQ(label({"zmalloc", "dbAdd", "setCommand", "call"}), "cmd:setCommand");
  EXPECT_EQ(label({{"f", "/opt/libx.so"}}), "libx.so");
  EXPECT_EQ(label({"without_file_impl", {"g_impl", "/bin/program", "/src/g.c"}}), "g.c");
  EXPECT_EQ(label({"program+0x10", "my_checked_alloc2", "user"}), "user");
  EXPECT_EQ(label({{"f", "/bin/program", "/src/one.c"}}), "one");
  EXPECT_EQ(label({"A::operator=="}), "equal");
  EXPECT_EQ(label({"main::{lambda#1}"}), "body");
  EXPECT_THAT(attributor().warnings(), IsEmpty());
}

TEST_F(Attribution, ARuleThatMatchesNothingIsReportedWithItsLine) {
  query_.rule_files = {scratch_.write("rules", "# tags\na = main\n\nb = mian\n")};
  label({"main"});
  EXPECT_THAT(attributor().warnings(), ElementsAre(AllOf(HasSubstr("rules:4"), HasSubstr("b = mian"))));
}

TEST_F(Attribution, ARulesFileReadsTheSameInAnySpelling) {
  const std::string plain = "skip=f\n{function}=g\n";
  std::string utf16 = "\xff\xfe";
  for (const char c : plain) utf16 += {c, '\0'};
  for (const std::string& text : {plain, utf16, std::string("\xef\xbb\xbfskip = f\r\n\r\n{function} = g\r\n"),
                                  std::string("skip=f\r{function}=g"),
                                  std::string("\t# note\n SKIP\t=\tf  # why\n{Function}\xc2\xa0= \"g\"")}) {
    query_.rule_files = {scratch_.write("rules", text)};
    attributor_.reset();
    EXPECT_EQ(label({"f", "main"}), "main") << text;
    EXPECT_EQ(label({"h", "g"}), "g") << text;
  }
}

TEST_F(Attribution, ABadRuleIsRefusedWithItsFileAndLine) {
  for (const char* line :
       {"no equals", "= glob", "tag =", "tag = # comment", "a == b", "{line} = *", "{file = *"}) {
    query_.rule_files = {scratch_.write("rules", std::string("a = b\r\n\r\n") + line)};
    EXPECT_THAT([&] { attributor(); }, ThrowsMessage<Error>(HasSubstr("rules:3: expected"))) << line;
  }
  query_.rule_files.clear();
  query_.rule_lines = {"oops"};
  EXPECT_THAT([&] { attributor(); }, ThrowsMessage<Error>(StartsWith("--rule: expected TAG = GLOB")));
}

TEST_F(Attribution, AnUnreadableRulesFileIsRefusedWithItsCause) {
  const std::map<test::Path, std::string> causes = {
      {scratch_ / "absent", "No such file"},
      {scratch_.path(), "Is a directory"},
      {scratch_.write("binary", {"a=b\0", 4}), "not a text file"},
      {scratch_.write("huge", std::string(2 << 20, '\n')), "1 MiB"}};
  for (const auto& [path, cause] : causes) {
    query_.rule_files = {path};
    EXPECT_THAT([&] { attributor(); },
                ThrowsMessage<Error>(AllOf(StartsWith(path.string()), HasSubstr(cause))));
  }
}

TEST_F(Attribution, GivesTheSameAnswersWithoutAStacksRepeats) {
  query_.rule_lines = {"ruled = deep", "skip = helper"};
  const std::vector<LocationId> locations = {location("xmalloc"),
                                             location("helper"),
                                             location("std::vector<int>::push_back"),
                                             location("program+0x10"),
                                             location("program+0x20"),
                                             location({"lib+0x30", "/lib/lib.so"}),
                                             location(libc("libc.so.6+0x40")),
                                             location(libc("qsort")),
                                             location(libc("setlocale")),
                                             location("named"),
                                             location("deep")};
  const auto answers = [&](const std::vector<LocationId>& frames) {
    StackId stack = StackId::empty;
    for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame)
      stack = catalog_.stacks.add({*frame, stack});
    const SiteId made = catalog_.sites.add({stack});
    return std::tuple(attributor().label(made, GroupBy::tag), attributor().label(made, GroupBy::function),
                      attributor().named_caller(made, GroupBy::tag), attributor().is_suppressed(made));
  };
  std::mt19937 random(1);
  for (int i = 0; i < 20'000; ++i) {
    std::vector<LocationId> exact(random() % 12);
    std::vector<LocationId> folded;
    for (LocationId& frame : exact) {
      frame = locations[random() % (random() % 4 == 0 ? locations.size() : 7)];
      if (std::ranges::find(folded, frame) == folded.end()) folded.push_back(frame);
    }
    ASSERT_EQ(answers(folded), answers(exact)) << i;
  }
}

TEST_F(Attribution, LooksAtNoFrameBeyondAStacksCut) {
  query_.rule_lines = {"ruled = outer"};
  query_.suppression_files = {scratch_.write("known.supp", "leak:outer")};
  const SiteId whole = site({"inner", "middle", "outer"});
  StackNode node = catalog_.stacks[catalog_.sites[whole].stack];
  for (const uint16_t kept_frames : {3, 2}) {
    node.kept_frames = kept_frames;
    const SiteId cut = catalog_.sites.add({catalog_.stacks.add(node)});
    EXPECT_EQ(attributor().label(cut, GroupBy::tag), kept_frames == 3 ? "ruled" : "inner");
    EXPECT_EQ(attributor().is_suppressed(cut), kept_frames == 3);
  }
}

TEST(PatternIndex, OffersEveryGlobThatMatchesAndFewOthers) {
  std::mt19937 random(1);
  const auto text_of = [&](std::string_view letters, size_t size) {
    std::string text(size, ' ');
    for (char& letter : text) letter = letters[random() % letters.size()];
    return text;
  };
  std::vector<std::string> globs;
  for (int i = 0; i < 1000; ++i) globs.push_back('*' + text_of("abcdefghabcdefgh?*", 2 + random() % 8) + '*');
  const PatternIndex index(std::vector<std::string_view>(globs.begin(), globs.end()), "*?");
  size_t offered = 0;
  for (int i = 0; i < 200; ++i) {
    const std::string text = text_of("abcdefgh", random() % 20);
    const std::vector<uint32_t> candidates = index.candidates(text);
    offered += candidates.size();
    for (uint32_t place = 0; place < globs.size(); ++place) {
      if (std::ranges::binary_search(candidates, place)) continue;
      ASSERT_FALSE(text::glob_matches(globs[place], text)) << globs[place] << " " << text;
    }
  }
  EXPECT_LT(offered, 200 * globs.size() / 3);
}

TEST(Suppression, PatternsAreSubstringsWithAnchorsAndStars) {
  for (const char* pattern :
       {"cache", "^load", "cache_v2$", "^load_cache_v2$", "l*c*2", "^*v2", "load*$", "*"}) {
    EXPECT_TRUE(suppression_matches(pattern, "load_cache_v2")) << pattern;
  }
  for (const char* pattern :
       {"^cache", "cache$", "^load$", "cache*load", "c?che", "Cache", "^load_cache*cache_v2$"}) {
    EXPECT_FALSE(suppression_matches(pattern, "load_cache_v2")) << pattern;
  }
  EXPECT_FALSE(suppression_matches("*", ""));
}

TEST_F(Attribution, ASuppressionMatchesAnyFramesFunctionFileOrModule) {
  query_.suppression_files = {
      scratch_.write("known", "# known\nleak:^init$\r\nleak: vendor/\nLEAK:libfoo.so")};
  EXPECT_TRUE(is_suppressed({"f", "init", "main"}));
  EXPECT_TRUE(is_suppressed({{"f", "/bin/program", "/src/vendor/a.c"}}));
  EXPECT_TRUE(is_suppressed({"f", {"g", "/lib/libfoo.so.1"}}));
  EXPECT_FALSE(is_suppressed({"f", "initialize", "main"}));
}

TEST_F(Attribution, ABadSuppressionIsRefusedWithItsFileAndLine) {
  for (const char* line : {"init", "race:init", "leak:"}) {
    query_.suppression_files = {scratch_.write("known", std::string("leak:a\n") + line)};
    EXPECT_THAT([&] { attributor(); }, ThrowsMessage<Error>(HasSubstr("known:2: expected"))) << line;
  }
}

TEST_F(Attribution, DefaultsCoverTheRuntimesOwnBlocks) {
  EXPECT_TRUE(is_suppressed({libc("_IO_file_doallocate"), libc("puts"), "main"}));
  EXPECT_TRUE(is_suppressed({libc("strdup"), libc("libc.so.6+0x10"), libc("setlocale"), "main"}));
  EXPECT_TRUE(is_suppressed({loader("_dl_allocate_tls"), libc("pthread_create"), "main"}));
  EXPECT_TRUE(is_suppressed({{"libstdc++.so.6+0x10", "/lib/libstdc++.so.6"}, loader("call_init")}));
  EXPECT_TRUE(
      is_suppressed({rust("std::thread::Thread::new"), rust("std::rt::lang_start_internal"), "main"}));
}

TEST_F(Attribution, DefaultsNeverCoverWhatTheProgramAskedFor) {
  EXPECT_FALSE(is_suppressed({libc("fopen"), "main", libc("__libc_start_main")}));
  EXPECT_FALSE(is_suppressed({"constructor", loader("call_init")}));
  EXPECT_FALSE(is_suppressed({libc("strdup"), loader("call_init")}));
  EXPECT_FALSE(is_suppressed({"program+0x10", loader("call_init"), libc("dlopen"), "main"}));
  EXPECT_FALSE(is_suppressed({"setlocale", "main"}));
  EXPECT_FALSE(
      is_suppressed({rust("alloc::raw_vec::finish_grow"), rust("std::sys::__rust_begin_short_backtrace"),
                     rust("std::rt::lang_start_internal")}));
}

}  // namespace
}  // namespace memlog
