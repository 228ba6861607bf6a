#include "support/programs.h"

#include <iterator>
#include <sstream>

namespace memlog::test {
namespace {

Path located(const Path& source) { return source_path("tests/programs") / source; }

}  // namespace

std::optional<Arguments> directive(const Path& source, const std::string& key) {
  const std::string prefix = "// " + key + ":";
  std::istringstream lines(read_file(located(source)));
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with(prefix)) continue;
    std::istringstream words(line.substr(prefix.size()));
    return Arguments(std::istream_iterator<std::string>(words), {});
  }
  return std::nullopt;
}

std::string compile(const Path& source, const Arguments& flags) {
  static const Scratch folder;
  static std::map<std::pair<std::string, Arguments>, std::string> results;
  const std::pair request(read_file(located(source)), flags);
  if (const auto known = results.find(request); known != results.end()) return known->second;

  const Path result = folder / std::to_string(results.size()) / source.stem();
  create_directory(result.parent_path());
  Arguments arguments = source.extension() == ".c" ? Arguments{"gcc"} : Arguments{"g++", "-std=c++17"};
  for (const Arguments& more : {Arguments{"-O1", "-g", "-fno-builtin", "-I", source_path("src/include"),
                                          located(source), "-o", result},
                                directive(source, "build").value_or(Arguments{}), flags}) {
    arguments.insert(arguments.end(), more.begin(), more.end());
  }
  run_ok({.arguments = arguments});
  return results[request] = result;
}

std::string compile_plugin(const Path& source, const Arguments& flags) {
  Arguments all{"-DPLUGIN", "-shared", "-fPIC"};
  all.insert(all.end(), flags.begin(), flags.end());
  return compile(source, all);
}

}  // namespace memlog::test
