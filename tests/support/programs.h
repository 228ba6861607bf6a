// Building the programs that tests trace.
#pragma once

#include "support/command.h"

namespace memlog::test {

/// Compiles and links one C or C++ file, named absolutely or from tests/programs/, and returns the result.
/// The flags are `-O1 -g -fno-builtin -Isrc/include`, those of the file's `// build:` line, then `flags`.
/// The same request is compiled once per test program, so copy a result before changing it.
std::string compile(const Path& source, const Arguments& flags = {});

/// The same as a shared library, with PLUGIN defined.
std::string compile_plugin(const Path& source, const Arguments& flags = {});

/// The words that follow `// KEY:` in a source file, if it has such a line.
std::optional<Arguments> directive(const Path& source, const std::string& key);

}  // namespace memlog::test
