// Demanding programs that were not written for these tests must do the same with the tracer as without it.
#include <future>
#include <sstream>

#include "end_to_end/tracer/tracer_test.h"

namespace memlog::test {
namespace {

/// Each test's name, and its result.
using Results = std::map<std::string, std::string>;

class CPython : public TracerTest, public ::testing::WithParamInterface<const char*> {
 protected:
  static Results results_in(const Scratch& folder, const Environment& environment) {
    const std::string results_file = folder / "results.xml";
    const Outcome outcome =
        run({.arguments = {"/usr/bin/python3", "-m", "test", "-v", "--junit-xml", results_file, GetParam()},
             .folder = folder.path(),
             .environment = environment,
             .timeout = std::chrono::minutes(15)});
    EXPECT_TRUE(exists(Path(results_file))) << outcome;
    std::istringstream lines(
        run_ok({.arguments = {"/usr/bin/python3", source_path("tests/programs/tracer/cpython_results.py"),
                              results_file}})
            .out);
    Results results;
    for (std::string line; std::getline(lines, line);)
      results[line.substr(0, line.rfind(' '))] = line.substr(line.rfind(' ') + 1);
    return results;
  }
};

/// It lists the descriptors that a child has open, and finds the log's.
constexpr std::string_view counts_descriptors = ".test_pass_fds_redirected";

TEST_P(CPython, gives_the_same_results_in_its_own_tests) {
  // They mostly sleep, so both runs go on at once.
  const Scratch other;
  auto untraced = std::async(std::launch::async, [&] { return results_in(other, {}); });
  Results with_tracer = results_in(scratch, {{"LD_PRELOAD", tracer_then("")}});
  const Results bare = untraced.get();
  EXPECT_GT(std::ranges::count(bare, "ok", &Results::value_type::second), 5);
  EXPECT_EQ(with_tracer.size(), bare.size());
  for (const auto& [name, result] : bare) {
    if (name.ends_with(counts_descriptors)) continue;
    EXPECT_EQ(with_tracer[name], result) << name;
  }
  EXPECT_GT(summarize(scratch, {"--top", "1"}).total.allocations, 1000);
}

INSTANTIATE_TEST_SUITE_P(Module, CPython,
                         ::testing::Values("test_os", "test_subprocess", "test_signal", "test_threading",
                                           "test_mmap", "test_resource"),
                         [](const auto& test) { return test.param; });

using Chromium = TracerTest;

TEST_F(Chromium, runs_a_page_in_its_sandbox) {
  SKIP_WITHOUT_NAMESPACES();
  const std::string page =
      share(scratch.write("source/page.html", "<p id=a></p><script>a.textContent = 6 * 7</script>"));
  const std::string folder = scratch.path();
  // It has no sandbox for root.
  const Arguments as_user =
      geteuid() == 0 ? Arguments{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"} : Arguments{};
  const Outcome outcome =
      run_ok({.arguments =
                  as_user +
                  Arguments{"env", "HOME=" + folder, "LD_PRELOAD=" + share(build_path("libmemlog.so")),
                            "chromium", "--headless", "--disable-gpu", "--no-first-run",
                            "--disable-background-networking", "--disable-component-update", "--disable-sync",
                            "--user-data-dir=" + folder + "/profile", "--dump-dom", "file://" + page},
              .folder = folder});
  EXPECT_THAT(outcome.out, HasSubstr(">42<"));
  EXPECT_THAT(summarize(scratch).warnings, Contains(HasSubstr("heap can't be traced")));
}

}  // namespace
}  // namespace memlog::test
