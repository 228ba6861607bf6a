#include "symbols/symbolizer.h"

#include <algorithm>

#include "symbols/module_symbols.h"

namespace memlog {

struct Symbolizer::State {
  explicit State(const Catalog& catalog) : catalog(catalog) {}

  // The catalog grows while a log is read, so these tables grow on demand.
  std::vector<Symbol>& symbols_of(LocationId location) {
    if (index_of(location) >= entries.size()) entries.resize(index_of(location) + 1);
    return entries[index_of(location)];
  }

  ModuleSymbols& module_of(const Location& location) {
    if (index_of(location.module) >= modules.size()) modules.resize(catalog.modules.size());
    std::unique_ptr<ModuleSymbols>& module = modules[index_of(location.module)];
    if (!module) module = std::make_unique<ModuleSymbols>(catalog.modules[location.module], problems);
    return *module;
  }

  /// Null unless a packed log has the location. Repeats the warnings that `use` of its module gave then.
  const LocationSymbols* embedded_at(LocationId location, std::vector<std::string> ModuleProblems::*use) {
    const auto found = catalog.embedded.locations.find(location);
    if (found == catalog.embedded.locations.end()) return nullptr;
    for (const std::string& problem : catalog.embedded.problems.at(catalog.locations[location].module).*use) {
      if (std::ranges::find(problems, problem) == problems.end()) problems.push_back(problem);
    }
    return &found->second;
  }

  const Catalog& catalog;
  std::vector<std::string> problems;
  std::vector<std::unique_ptr<ModuleSymbols>> modules;
  std::vector<std::vector<Symbol>> entries;
};

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

Symbolizer::Symbolizer(const Catalog& catalog, const std::filesystem::path& /*sysroot*/)
    : state_(std::make_unique<State>(catalog)) {}

Symbolizer::~Symbolizer() = default;

std::span<const Symbol> Symbolizer::symbols_at(LocationId location) {
  if (const auto* embedded = state_->embedded_at(location, &ModuleProblems::with_lines))
    return embedded->symbols;
  std::vector<Symbol>& symbols = state_->symbols_of(location);
  if (symbols.empty()) {
    const Location& place = state_->catalog.locations[location];
    symbols = state_->module_of(place).symbols_at(place.address);
  }
  return symbols;
}

const Symbol& Symbolizer::function_at(LocationId location) {
  if (const auto* embedded = state_->embedded_at(location, &ModuleProblems::with_functions)) {
    return embedded->listed.empty() ? embedded->symbols.back() : embedded->listed.back();
  }
  const Location& place = state_->catalog.locations[location];
  return state_->module_of(place).function_at(place.address);
}

std::vector<std::string> Symbolizer::warnings() const {
  std::vector<std::string> warnings = state_->problems;
  std::ranges::sort(warnings);
  warnings.erase(std::unique(warnings.begin(), warnings.end()), warnings.end());
  return warnings;
}

}  // namespace memlog
