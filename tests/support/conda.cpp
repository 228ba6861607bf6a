#include "support/conda.h"

#include <algorithm>
#include <cctype>
#include <cstdlib>
#include <stdexcept>

namespace memlog::test {
namespace {

Path cache_folder() {
  const char* cache = std::getenv("XDG_CACHE_HOME");
  const char* home = std::getenv("HOME");
  if (cache != nullptr && *cache != 0) return Path(cache) / "memlog-tests";
  if (home == nullptr) throw std::runtime_error("neither XDG_CACHE_HOME nor HOME is set");
  return Path(home) / ".cache/memlog-tests";
}

/// Short and plain, since packages write their prefix into binaries and `#!` lines.
std::string folder_name(const Arguments& specs) {
  std::string name;
  for (const std::string& spec : specs) name += spec + '_';
  const std::string hash = std::to_string(std::hash<std::string>{}(name) % 1'000'000);
  std::ranges::replace_if(
      name, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '.'; }, '_');
  return name.substr(0, 40) + hash;
}

}  // namespace

bool has_conda() { return find_command("micromamba").has_value(); }

Path conda_environment(const Arguments& specs) {
  Path prefix = cache_folder() / folder_name(specs);
  if (exists(prefix / ".whole")) return prefix;
  create_directories(prefix.parent_path());
  // An environment can't be moved, so it is made in place, and counts only once it is marked as whole.
  constexpr char script[] = R"(test -e "$0/.whole" ||
    { rm -rf "$0" && micromamba create -q -y -p "$0" -c conda-forge "$@" && touch "$0/.whole"; })";
  Arguments arguments{"flock", cache_folder() / "lock", "sh", "-c", script, prefix};
  arguments.insert(arguments.end(), specs.begin(), specs.end());
  run_ok({.arguments = arguments, .timeout = std::chrono::minutes(15)});
  return prefix;
}

}  // namespace memlog::test
