// Runs the commands that the README and the guide show.
//
// In a ```console block, a line that starts with `$ ` is a command, continued by a trailing backslash. It
// must exit with 0, or with N if it ends in `# exits N`. A page's commands run in order, in one shell.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <sstream>

#include "support/command.h"

namespace memlog::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::vector<std::string> commands_in(const std::string& markdown) {
  std::vector<std::string> commands;
  std::istringstream lines(markdown);
  bool in_console = false;
  for (std::string line; std::getline(lines, line);) {
    if (line.starts_with("```")) in_console = line == "```console";
    if (!in_console || !line.starts_with("$ ")) continue;
    std::string& command = commands.emplace_back(line.substr(2));
    while (command.ends_with('\\') && std::getline(lines, line)) command += '\n' + line;
  }
  return commands;
}

/// Stops at the first command with the wrong status, and exits with that command's number.
std::string script_of(const std::vector<std::string>& commands) {
  const std::string marker = "# exits ";
  std::string script;
  for (size_t i = 0; i < commands.size(); ++i) {
    const size_t at = commands[i].rfind(marker);
    const std::string status = at == std::string::npos ? "0" : commands[i].substr(at + marker.size());
    script += commands[i] + "\n[ $? = " + status + " ] || exit " + std::to_string(i + 1) + '\n';
  }
  return script;
}

/// The folder looks like the checkout's root, with the workloads in it too.
Outcome run_commands(const std::vector<std::string>& commands) {
  const Scratch scratch;
  const Path build = build_path("memlog").parent_path();
  fs::create_directory_symlink(build, scratch / "build");
  for (const char* folder : {"src", "tests"})
    fs::create_directory_symlink(source_path(folder), scratch / folder);
  fs::copy(source_path("tests/bench/workloads"), scratch.path());
  return run({.arguments = {"bash", "-c", script_of(commands)},
              .folder = scratch.path(),
              .environment = {{"PATH", build.string() + ":/usr/bin:/bin"}, {"LD_LIBRARY_PATH", build}},
              .timeout = std::chrono::minutes(10)});
}

/// Returns all that the commands printed.
std::string run_page(const Path& page) {
  const std::vector<std::string> commands = commands_in(read_file(source_path(page)));
  EXPECT_FALSE(commands.empty()) << page;
  const Outcome outcome = run_commands(commands);
  EXPECT_EQ(outcome.status, 0) << commands.at(static_cast<size_t>(outcome.status) - 1) << '\n' << outcome;
  return outcome.out + outcome.err;
}

TEST(Docs, OnlyConsoleCommandsRunAndAWrongStatusIsNoticed) {
  const Outcome outcome = run_commands(commands_in(
      "```sh\n$ false\n```\n```console\n$ echo a \\\n  b\na b\n$ false  # exits 1\n$ false\n```\n"));
  EXPECT_EQ(outcome.out, "a b\n");
  EXPECT_EQ(outcome.status, 3);
}

TEST(Docs, TheReadmesCommandsGiveAReport) { EXPECT_THAT(run_page("README.md"), HasSubstr("never freed")); }

TEST(Docs, SLOW_TheGuidesCommandsGiveItsAnswers) {
  const std::string output = run_page("docs/guide.md");
  for (const char* answer : {"lookup keeps growing", "g_cache", "read_all_pages", "note_audit", "cycle",
                             "a call: reserve", "grew past --max-growth 10%"}) {
    EXPECT_THAT(output, HasSubstr(answer));
  }
}

}  // namespace
}  // namespace memlog::test
