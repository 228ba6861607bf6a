// Globs, sizes and times as people type them.
#include <fnmatch.h>
#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "text/glob.h"
#include "text/quantities.h"

namespace memlog::text {
namespace {

/// Every string of up to `size` of the letters.
std::vector<std::string> all_strings(std::string_view letters, size_t size) {
  std::vector<std::string> strings = {""};
  for (size_t i = 0; strings[i].size() < size; ++i) {
    for (const char letter : letters) strings.push_back(strings[i] + letter);
  }
  return strings;
}

TEST(Glob, AgreesWithFnmatchOnEveryShortPattern) {
  const std::vector<std::string> texts = all_strings("a/*", 4);
  for (const std::string& glob : all_strings("a/*?", 5)) {
    for (const std::string& text : texts) {
      ASSERT_EQ(glob_matches(glob, text), fnmatch(glob.c_str(), text.c_str(), 0) == 0) << glob << " " << text;
    }
  }
}

TEST(Glob, TakesBracketsAndBackslashesAsTheyAre) {
  EXPECT_TRUE(glob_matches("operator new[]*", "operator new[](size_t)"));
  EXPECT_FALSE(glob_matches("[ab]", "a"));
  EXPECT_TRUE(glob_matches("a\\*", "a\\b"));
}

TEST(Glob, ManyStarsDoNotTakeExponentialTime) {
  std::string glob;
  for (int i = 0; i < 100; ++i) glob += "*a";
  EXPECT_FALSE(glob_matches(glob + "b", std::string(5000, 'a')));
}

TEST(Glob, AListMatchesByAnyEntryAndIgnoresEmptyOnes) {
  EXPECT_TRUE(any_glob_matches("parse*, lex* ,emit", "lexer"));
  EXPECT_TRUE(any_glob_matches(",,emit", "emit"));
  EXPECT_FALSE(any_glob_matches("parse*,emit", "emitter"));
  EXPECT_FALSE(any_glob_matches(" , ", ""));
}

TEST(Sizes, ArePowersOf1024InAnySpelling) {
  for (const char* text :
       {"65536", "65536B", "64k", "64KB", "64KiB", "64kib", " 64 K\r\n", "0.0625m", "064.k"}) {
    EXPECT_EQ(parse_size_bytes(text), 65536U) << text;
  }
  EXPECT_EQ(parse_size_bytes("1.5G"), 1'610'612'736U);
  EXPECT_EQ(parse_size_bytes(".5t"), 549'755'813'888U);
  EXPECT_EQ(parse_size_bytes("0.1k"), 102U);
}

TEST(Sizes, AreRefusedIfMalformed) {
  for (const char* text :
       {"", " ", ".", "k", "-1", "+1", "1..5k", "1,5k", "1e3", "0x10", "1kk", "1 2", "1ki"}) {
    EXPECT_EQ(parse_size_bytes(text), std::nullopt) << text;
  }
}

TEST(Sizes, StopAtTheLargestSignedNumber) {
  EXPECT_EQ(parse_size_bytes("9223372036854775807"), uint64_t{INT64_MAX});
  EXPECT_EQ(parse_size_bytes("8388607T"), (uint64_t{1} << 63) - (uint64_t{1} << 40));
  for (const char* text : {"9223372036854775808", "18446744073709551617", "8388608T"}) {
    EXPECT_EQ(parse_size_bytes(text), std::nullopt) << text;
  }
}

TEST(Times, AreExactInEveryUnit) {
  for (const char* text : {"90000000000ns", "90000000us", "90000MS", "90s", "1.5m", "1.5 min", "0.025h"}) {
    EXPECT_EQ(parse_time_ns(text), 90'000'000'000U) << text;
  }
  for (uint64_t ms = 0; ms < 1000; ++ms) {
    ASSERT_EQ(parse_time_ns("0." + std::to_string(1000 + ms).substr(1) + "s"), ms * 1'000'000);
  }
}

TEST(Times, NeedAUnitUnlessZeroAndMustFit) {
  EXPECT_EQ(parse_time_ns("0"), 0U);
  for (const char* text : {"10", "s", "-1s", "1d", "2562048h", "2562047.9h"}) {
    EXPECT_EQ(parse_time_ns(text), std::nullopt) << text;
  }
}

}  // namespace
}  // namespace memlog::text
