#include "symbols/embedding.h"

#include <algorithm>
#include <iterator>

namespace memlog {
namespace {

bool names_same_function(const Symbol& a, const Symbol& b) {
  return a.function == b.function && a.signature == b.signature && a.rust == b.rust;
}

void add_new(const std::vector<std::string>& warnings, std::vector<std::string>& to) {
  for (const std::string& warning : warnings) {
    if (std::ranges::find(to, warning) == to.end()) to.push_back(warning);
  }
}

EmbeddedSymbols completed(EmbeddedSymbols embedded, const Catalog& catalog, const Symbolizer& model) {
  std::vector<std::vector<LocationId>> by_module(catalog.modules.size());
  for (size_t i = 0; i < catalog.locations.size(); ++i) {
    const auto location = static_cast<LocationId>(i);
    if (!embedded.locations.contains(location))
      by_module[index_of(catalog.locations[location].module)].push_back(location);
  }

  for (size_t i = 0; i < by_module.size(); ++i) {
    // A symbolizer for each module shows which warnings are that module's, and holds one's DWARF at a time.
    Symbolizer symbolizer = model.fresh();
    ModuleProblems& problems = embedded.problems[static_cast<ModuleId>(i)];
    for (const LocationId location : by_module[i]) symbolizer.function_at(location);
    add_new(symbolizer.warnings(), problems.with_functions);
    for (const LocationId location : by_module[i]) {
      LocationSymbols& symbols = embedded.locations[location];
      std::ranges::copy(symbolizer.symbols_at(location), std::back_inserter(symbols.symbols));
      const Symbol& listed = symbolizer.function_at(location);
      if (!names_same_function(listed, symbols.symbols.back())) symbols.listed = {listed};
    }
    add_new(symbolizer.warnings(), problems.with_lines);
  }
  return embedded;
}

}  // namespace

EmbeddedSymbols symbols_to_embed(const Catalog& catalog, const Symbolizer& model) {
  return completed({}, catalog, model);
}

EmbeddedSymbols with_new_symbols(const Catalog& catalog, const Symbolizer& model) {
  return completed(catalog.embedded, catalog, model);
}

}  // namespace memlog
