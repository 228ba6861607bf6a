// Nit's text, and what the reader makes of files, folders and pipes.
#include <sys/resource.h>
#include <sys/stat.h>

#include <fstream>
#include <thread>

#include "base/text_decoder.h"
#include "unit/read/reading.h"

namespace memlog::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view nit_text = "# 0.5\n+\t72\tcore::Array\n+\t0\t?\n# 12.000001\n-\t72\tcore::Array\n";

std::string replaced(std::string_view text, char from, std::string_view to) {
  std::string result;
  for (const char c : text) result += c == from ? to : std::string_view(&c, 1);
  return result;
}

TEST(TextDecoder, GivesTheSameTextWhereverThePiecesEnd) {
  using namespace std::string_view_literals;
  for (const std::string_view bytes :
       {"\xff\xfe\xe9\0\x3d\xd8\0\xde!\0"sv, "\xfe\xff\0\xe9\xd8\x3d\xde\0\0!"sv, "\xef\xbb\xbfé😀!"sv,
        "é😀!"sv, "\xff\xfe\0\0\xe9\0\0\0\0\xf6\x01\0!\0\0\0"sv}) {
    for (size_t cut = 4; cut <= bytes.size(); ++cut) {
      TextDecoder decoder(bytes.substr(0, cut));
      const std::string first = decoder.decode(bytes.substr(0, cut));
      EXPECT_EQ(first + decoder.decode(bytes.substr(cut)), "é😀!") << cut;
    }
  }
  std::string bytes = "\xff\xfe";
  std::string text;
  for (int i = 0; i < 50'000; ++i) bytes += "\xe5\x65", text += "日";
  EXPECT_EQ(decoded_text(bytes), text);
}

TEST(TextDecoder, LosesNoBytesButThoseOfALastCharacterThatIsCutOff) {
  using namespace std::string_view_literals;
  EXPECT_EQ(decoded_text("caf\xe9"), "caf\xe9");
  EXPECT_EQ(decoded_text("\xef\xbb\xbf\xe9"), "\xe9");
  EXPECT_EQ(decoded_text("+/v8 = engine"), "+/v8 = engine");
  EXPECT_EQ(decoded_text("\xff\xfe\0\xdc!\0"sv), R"(\x00\xDC!)");
  EXPECT_EQ(decoded_text("\xff\xfe!\0\n"sv), "!");
  EXPECT_EQ(decoded_text("\xff\xfe!\0\x3d\xd8"sv), "!");
  EXPECT_EQ(decoded_text("\xff\xfe"), "");
}

TEST(NitText, ReadsTheSameInEverySpelling) {
  const std::string text(nit_text);
  std::string utf16 = "\xff\xfe";
  for (const char c : replaced(text, '\n', "\r\n")) utf16.append({c, '\0'});
  const Scratch scratch;
  for (const std::string& spelling :
       {text, replaced(text, '\n', "\r\n"), replaced(text, '\n', "\r"), replaced(text, '\n', " \n\n\t\n"),
        replaced(text, '\t', "  "), replaced(text, '.', ","), "\xef\xbb\xbf" + text, "\n\n" + text,
        text.substr(0, text.size() - 1), utf16}) {
    EXPECT_THAT(read_lines({scratch.write("log", spelling)}),
                ElementsAre("start", "time 500000", "allocate_by_tag 72 core::Array", "allocate_by_tag",
                            "time 12000001", "free_by_tag 72 core::Array", "end"))
        << spelling;
    EXPECT_TRUE(read_bytes(spelling).summary.complete);
  }
}

TEST(NitText, KeepsSpacesAndCommasInTagsAcrossManyBuffers) {
  std::string text;
  for (int i = 0; i < 30'000; ++i) text += "+\t" + std::to_string(i + 1) + "\tMap[Int, String]\n";
  const Scratch scratch;
  const Lines lines = read_lines({scratch.write("log", text)});
  ASSERT_EQ(lines.size(), 30'002U);
  for (size_t i = 1; i <= 30'000; ++i) {
    ASSERT_EQ(lines[i], "allocate_by_tag " + std::to_string(i) + " Map[Int, String]");
  }
}

TEST(NitText, AMalformedLineGetsItsNumber) {
  const Scratch scratch;
  for (const std::string& line :
       Lines{"hello", "+\t12", "+\t1.5\tA", "+\t-1\tA", "+\t\tA", "# soon", "# -1", "# nan", "# 1e300",
             "+\t99999999999999999999\tA", "+\t1\t" + std::string(200'000, 'x')}) {
    const Path log = scratch.write("a.log", "# 0\r\n\r\n" + line + "\n+\t1\tA\n");
    EXPECT_THAT(refusal_of({log}), HasSubstr("a.log: line 3: ")) << line.substr(0, 30);
  }
  EXPECT_THAT(refusal_of({scratch.write("a.log", "title\n+\t1\tA\n")}), HasSubstr("line 1: "));
  EXPECT_THAT(refusal_of({scratch.write("a.log", "+\t1\tA\n\x1b[2J")}),
              testing::ContainsRegex("line 2: .*\"\\?\\[2J"));
}

TEST(NitText, CutInItsLastLineGivesTheRestAndAWarning) {
  for (const char* last : {"+", "+\t", "+\t12", "+\t12\t", "#", "# "}) {
    const Pass pass = read_bytes(std::string("+\t1\tA\n") + last);
    EXPECT_EQ(pass.events.size(), 3U);
    EXPECT_THAT(pass.summary.warnings, ElementsAre(HasSubstr("cut off in line 2")));
  }
}

TEST(Paths, ThatHoldNoLogAreRefusedWithTheCause) {
  const Scratch scratch;
  EXPECT_THAT(refusal_of({scratch / "absent"}), HasSubstr("absent: No such file"));
  EXPECT_THAT(refusal_of({scratch.write("empty", "")}), HasSubstr("empty: the file is empty"));
  EXPECT_THAT(refusal_of({scratch.write("blank", "\xef\xbb\xbf\r\n")}),
              HasSubstr("blank: the file is empty"));
  EXPECT_THAT(refusal_of({scratch.write("notes", "# Notes\n- one\n")}), HasSubstr("notes: not a memlog log"));
  EXPECT_THAT(refusal_of({scratch.write("a.gz", "\x1f\x8b...")}), HasSubstr("compressed"));
  EXPECT_THAT(refusal_of({"/proc/self/exe"}), HasSubstr("it is a program"));
  EXPECT_THAT(refusal_of({"/dev/zero"}), HasSubstr("/dev/zero: it is a device"));
  EXPECT_THAT(refusal_of({scratch.path()}), HasSubstr("the folder holds no"));
  ASSERT_EQ(mkfifo((scratch / "fifo").c_str(), 0600), 0);
  EXPECT_THAT(refusal_of({scratch / "fifo"}), HasSubstr("fifo: it is a pipe"));
}

TEST(Paths, APipeCanBeReadTwice) {
  const Scratch scratch;
  ASSERT_EQ(mkfifo((scratch / "fifo").c_str(), 0600), 0);
  const std::jthread writer([&] { std::ofstream(scratch / "fifo") << nit_text; });
  LogSet logs({scratch / "fifo"});
  EXPECT_EQ(read_pass(logs).events.size(), 7U);
  EXPECT_EQ(read_pass(logs).events.size(), 7U);
}

TEST(Paths, AFolderGivesItsLogsEachOnce) {
  const Scratch scratch;
  LogBuilder log;
  log.start_process().allocate(8, 1).exit();
  log.write(scratch / "memory.log");
  scratch.write("nit", nit_text);
  scratch.write("empty", "");
  scratch.write("script.sh", "#!/bin/sh\n# 1\necho\nexit\n");
  scratch.write("deeper/nit", nit_text);
  std::filesystem::create_symlink("memory.log", scratch / "same.log");
  ASSERT_EQ(mkfifo((scratch / "fifo").c_str(), 0600), 0);
  const LogSet logs({scratch / "nit", scratch.path(), scratch / "./memory.log", scratch.path()});
  EXPECT_THAT(logs.outline().files, ElementsAre(scratch / "nit", scratch / "memory.log"));
}

TEST(Paths, MoreLogsThanDescriptorsCanBeRead) {
  const Scratch scratch;
  for (int i = 0; i < 300; ++i) scratch.write(std::to_string(i), nit_text);
  rlimit before{};
  getrlimit(RLIMIT_NOFILE, &before);
  const rlimit few{128, before.rlim_max};
  setrlimit(RLIMIT_NOFILE, &few);
  const std::string refusal = refusal_of({scratch.path()});
  setrlimit(RLIMIT_NOFILE, &before);
  EXPECT_EQ(refusal, "(accepted)");
}

TEST(SeveralLogs, OfOneRunShareATimeZeroAndTheirChildren) {
  LogBuilder parent_log;
  LogBuilder child_log;
  child_log.header().run_id = parent_log.header().run_id;
  auto& parent = parent_log.start_process({.pid = 1}).record(format::Spawn{2, "./child"});
  child_log.set_time(10ns);
  auto& child = child_log.start_process({.pid = 2});
  parent_log.set_time(20ns);
  parent.allocate(8, 1);
  child_log.set_time(30ns);
  child.exit();
  parent_log.set_time(40ns);
  parent.exit();
  EXPECT_THAT(read_lines({child_log.file(), parent_log.file()}),
              ElementsAre("1 start", "time 10", "2 start", "time 20", "1 allocate @8 1", "time 30", "2 end",
                          "time 40", "1 end"));
  EXPECT_THAT(read_pass({child_log.file(), parent_log.file()}).summary.warnings, IsEmpty());
}

/// A run of one second.
Path write_run(const Path& path, uint32_t pid, std::chrono::nanoseconds start) {
  LogBuilder log;
  log.header().start_realtime_ns += static_cast<uint64_t>(start.count());
  auto& main = log.start_process({.pid = pid});
  log.set_time(1s);
  main.exit();
  log.write(path);
  return path;
}

TEST(SeveralLogs, OfSeparateRunsKeepTheirOverlapAndLoseTheirGaps) {
  const Scratch scratch;
  EXPECT_THAT(
      read_lines({write_run(scratch / "c", 3, 24h), write_run(scratch / "b", 2, 300ms),
                  write_run(scratch / "a", 1, 0s)}),
      ElementsAre("1 start", "time 300000000", "2 start", "time 1000000000", "1 end", "time 1300000000",
                  "2 end", "time 1310000000", "3 start", "time 2310000000", "3 end"));
}

TEST(SeveralLogs, ASimultaneousRunThatIsLeftOutIsMentioned) {
  const Scratch scratch;
  write_run(scratch / "memory.log.7", 7, 0s);
  const Path log = write_run(scratch / "memory.log", 1, 1h);
  EXPECT_THAT(read_pass({log}).summary.warnings, IsEmpty());
  const Path other = write_run(scratch / "memory.log.8", 8, 1h + 5ms);
  EXPECT_THAT(read_pass({log}).summary.warnings, ElementsAre(HasSubstr("wrote to " + other.string())));
  EXPECT_TRUE(read_pass({log}).summary.complete);
  EXPECT_THAT(read_pass({log, other}).summary.warnings, IsEmpty());
}

TEST(SeveralLogs, ACopyIsMentioned) {
  const Scratch scratch;
  std::filesystem::copy_file(write_run(scratch / "a", 1, 0s), scratch / "b");
  EXPECT_THAT(read_pass({scratch.path()}).summary.warnings, ElementsAre(HasSubstr("counted twice")));
}

TEST(SeveralLogs, ThatAppearInAFolderAreTakenByReadMore) {
  const Scratch scratch;
  write_run(scratch / "a", 1, 0s);
  LogSet logs({scratch.path()});
  read_pass(logs);
  write_run(scratch / "b", 2, 0s);
  Pass more;
  logs.read_more(more.sink());
  EXPECT_THAT(lines_of(more, logs.catalog()), ElementsAre("2 start", "2 end"));
}

}  // namespace
}  // namespace memlog::test
