// The first release's promises: its reports, and its clients of the library.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "programs/clients/released_client.cpp"  // NOLINT(bugprone-suspicious-include): it is run here too.
#include "support/command.h"
#include "support/scratch.h"

namespace memlog::test {
namespace {

TEST(Released, ReportsOfTheSampleLogsAreTheSame) {
  const Outcome outcome = run({{"python3", "-B", source_path("tests/samples/released_reports.py"), "check",
                                build_path("memlog-report")}});
  EXPECT_EQ(outcome.status, 0) << outcome;
  EXPECT_THAT(outcome.out, testing::HasSubstr("88 reports, 0 differences"));
}

TEST(Released, AClientCompilesWithThePublicHeadersAlone) {
  const Outcome outcome = run({{"g++", "-std=c++20", "-fsyntax-only", "-I", source_path("analysis/include"),
                                source_path("tests/programs/clients/released_client.cpp")}});
  EXPECT_EQ(outcome.status, 0) << outcome;
}

TEST(Released, AClientGetsItsAnswer) {
  EXPECT_EQ(client::worker_allocations(source_path("tests/samples/version1.packed")), "100");
  EXPECT_THAT(client::worker_allocations("/no/such.log"), testing::HasSubstr("/no/such.log"));
}

}  // namespace
}  // namespace memlog::test
