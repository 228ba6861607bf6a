#include "symbols/twins.h"

#include <algorithm>
#include <map>
#include <string_view>

#include "symbols/demangle.h"

namespace memlog {
namespace {

/// Nothing marks an alias, but its name is another's with a prefix or a suffix: `__open`, `open64`, `open_`,
/// `IA__g_free`, `PMPI_Send`.
std::string_view stem_of(std::string_view name) {
  if (name.find("::") != std::string_view::npos) return name;
  if (name.starts_with("PMPI_")) return name.substr(1);
  for (const std::string_view prefix : {"IA__", "INT_", "__libc_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  while (name.starts_with('_')) name.remove_prefix(1);
  for (const std::string_view suffix : {"_internal", "64"}) {
    if (name.ends_with(suffix)) name.remove_suffix(suffix.size());
  }
  while (name.ends_with('_')) name.remove_suffix(1);
  return name;
}

}  // namespace

std::vector<std::string> twins_of(const Symbol& function, std::span<const char* const> linker_names,
                                  bool has_ada) {
  if (linker_names.size() < 2) return {};
  std::map<std::string, std::string> names_by_stem;
  for (const char* linker_name : linker_names) {
    const std::string name = demangle(linker_name, has_ada).function;
    std::string& shortest = names_by_stem.try_emplace(std::string(stem_of(name)), name).first->second;
    if (name.size() < shortest.size()) shortest = name;
  }
  names_by_stem.erase(std::string(stem_of(function.function)));
  std::vector<std::string> twins;
  twins.reserve(names_by_stem.size());
  for (auto& [stem, name] : names_by_stem) twins.push_back(std::move(name));
  std::ranges::sort(twins);
  return twins;
}

}  // namespace memlog
