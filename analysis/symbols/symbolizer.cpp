#include "symbols/symbolizer.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <unordered_set>
#include <utility>

#include "symbols/module_symbols.h"

namespace memlog {
namespace {

/// More is better.
auto detail_of(std::span<const Symbol> symbols) {
  return std::tuple(!symbols.back().signature.empty(), !symbols.front().file.empty(), symbols.size());
}

void add_missing(std::vector<std::string>& list, const std::string& text) {
  if (std::ranges::find(list, text) == list.end()) list.push_back(text);
}

}  // namespace

struct Symbolizer::State {
  struct OpenModule {
    std::vector<std::string> problems;
    std::optional<ModuleSymbols> symbols;
    bool is_used = false;  ///< And not only looked at in the hope of bettering a packed log's names.
  };

  State(const Catalog& catalog, std::shared_ptr<FileFinder> finder)
      : catalog(catalog), finder(std::move(finder)) {}

  // The catalog grows while a log is read, so these tables grow on demand.
  std::vector<Symbol>& symbols_of(LocationId location) {
    if (index_of(location) >= entries.size()) entries.resize(index_of(location) + 1);
    return entries[index_of(location)];
  }

  OpenModule& open(ModuleId id) {
    if (index_of(id) >= modules.size()) modules.resize(catalog.modules.size());
    std::unique_ptr<OpenModule>& module = modules[index_of(id)];
    if (!module) module = std::make_unique<OpenModule>();
    if (!module->symbols) module->symbols.emplace(catalog, id, *finder, module->problems);
    return *module;
  }

  ModuleSymbols& use(ModuleId id) {
    OpenModule& module = open(id);
    module.is_used = true;
    return *module.symbols;
  }

  /// Null unless a packed log has the location.
  const LocationSymbols* embedded_at(LocationId location) const {
    const auto found = catalog.embedded.locations.find(location);
    return found != catalog.embedded.locations.end() ? &found->second : nullptr;
  }

  /// Null if a packed log's maker had all of the module's debug information, or we have no file of it either.
  ModuleSymbols* found_since_packing(ModuleId id) {
    if (id == ModuleId::none || catalog.modules[id].is_script) return nullptr;
    // A checkpoint's and a script's locations keep coming, so this isn't repeated for each.
    if (!packed_modules_seen.contains(id)) {
      for (const auto& [location, embedded] : catalog.embedded.locations) {
        const ModuleId module = catalog.locations[location].module;
        packed_modules_seen.insert(module);
        if (!embedded.symbols.front().file.empty()) packed_with_lines.insert(module);
      }
    }
    if (packed_with_lines.contains(id) && packed_problems_of(id).with_lines.empty()) return nullptr;
    ModuleSymbols& module = *open(id).symbols;
    return module.files().empty() ? nullptr : &module;
  }

  const ModuleProblems& packed_problems_of(ModuleId id) const {
    static const ModuleProblems none;
    const auto found = catalog.embedded.problems.find(id);
    return found != catalog.embedded.problems.end() ? found->second : none;
  }

  /// Gives the warnings that a `use` of the module gave a packed log's maker, if they still hold.
  void repeat_problems(ModuleId id, std::vector<std::string> ModuleProblems::*use,
                       const ModuleSymbols* found) {
    const ModuleProblems& then = packed_problems_of(id);
    if (found != nullptr && found->files().with_dwarf() != nullptr) {
      open(id).is_used |= !then.with_lines.empty();
      return;
    }
    for (const std::string& problem : then.*use) {
      const bool is_about_files = std::ranges::count(then.with_functions, problem) != 0;
      if (found == nullptr || !is_about_files) add_missing(packed_problems, problem);
    }
  }

  const Catalog& catalog;
  std::shared_ptr<FileFinder> finder;
  std::vector<std::unique_ptr<OpenModule>> modules;
  std::vector<std::vector<Symbol>> entries;
  std::unordered_set<ModuleId> packed_modules_seen;
  std::unordered_set<ModuleId> packed_with_lines;
  std::vector<std::string> packed_problems;
};

std::string_view file_name_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

Symbolizer::Symbolizer(const Catalog& catalog, const std::filesystem::path& sysroot)
    : Symbolizer(std::make_unique<State>(catalog, std::make_shared<FileFinder>(catalog, sysroot))) {}

Symbolizer::Symbolizer(std::unique_ptr<State> state) : state_(std::move(state)) {}

Symbolizer::~Symbolizer() = default;

Symbolizer Symbolizer::fresh() const {
  return Symbolizer(std::make_unique<State>(state_->catalog, state_->finder));
}

std::span<const Symbol> Symbolizer::symbols_at(LocationId location) {
  const Location& place = state_->catalog.locations[location];
  const LocationSymbols* embedded = state_->embedded_at(location);
  ModuleSymbols* module =
      embedded != nullptr ? state_->found_since_packing(place.module) : &state_->use(place.module);
  if (embedded != nullptr) state_->repeat_problems(place.module, &ModuleProblems::with_lines, module);
  if (module == nullptr) return embedded->symbols;

  std::vector<Symbol>& symbols = state_->symbols_of(location);
  if (symbols.empty()) symbols = module->symbols_at(place.address);
  if (embedded == nullptr || detail_of(symbols) > detail_of(embedded->symbols)) return symbols;
  // Only the binary knows where an unnamed function starts.
  return embedded->symbols.back().signature.empty() && module->files().binary &&
                 detail_of(symbols) == detail_of(embedded->symbols)
             ? symbols
             : embedded->symbols;
}

const Symbol& Symbolizer::function_at(LocationId location) {
  const Location& place = state_->catalog.locations[location];
  const LocationSymbols* embedded = state_->embedded_at(location);
  if (embedded == nullptr) return state_->use(place.module).function_at(place.address);

  ModuleSymbols* module = state_->found_since_packing(place.module);
  state_->repeat_problems(place.module, &ModuleProblems::with_functions, module);
  const Symbol& packed = embedded->listed.empty() ? embedded->symbols.back() : embedded->listed.back();
  if (module == nullptr || !packed.signature.empty()) return packed;
  const Symbol& found = module->function_at(place.address);
  return !found.signature.empty() || module->files().binary ? found : packed;
}

std::span<const DataSymbol> Symbolizer::data_symbols(ModuleId module) {
  const auto embedded = state_->catalog.embedded.data.find(module);
  if (embedded == state_->catalog.embedded.data.end()) return state_->use(module).data_symbols();
  ModuleSymbols* found = state_->found_since_packing(module);
  return found != nullptr && found->files().has_full_table() ? found->data_symbols() : embedded->second;
}

std::vector<std::string> Symbolizer::warnings() const {
  std::vector<std::string> warnings = state_->packed_problems;
  for (const auto& module : state_->modules) {
    if (module && module->is_used)
      warnings.insert(warnings.end(), module->problems.begin(), module->problems.end());
  }
  std::ranges::sort(warnings);
  warnings.erase(std::unique(warnings.begin(), warnings.end()), warnings.end());
  return warnings;
}

}  // namespace memlog
