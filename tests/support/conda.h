// Programs from conda-forge, for the versions and builds that Debian lacks.
//
//   if (!has_conda()) GTEST_SKIP() << conda_is_missing;
//   const Path python = conda_environment({"python=3.13"}) / "bin/python3";
#pragma once

#include "support/command.h"

namespace memlog::test {

inline constexpr char conda_is_missing[] = "micromamba is not on PATH, and this test needs conda-forge";

bool has_conda();

/// The prefix of an environment with these packages. It is made once, under $XDG_CACHE_HOME/memlog-tests or
/// ~/.cache/memlog-tests, and shared by all tests and checkouts, so don't change it. Throws if it can't be
/// made.
Path conda_environment(const Arguments& specs);

}  // namespace memlog::test
