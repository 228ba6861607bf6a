#include "graph/data_names.h"

#include <algorithm>

#include "attribute/allocated_type.h"
#include "symbols/cpp_names.h"
#include "symbols/demangle.h"

namespace memlog {

const DataSymbol* DataNames::symbol_at(const Location& place) {
  if (place.module == ModuleId::none) return nullptr;
  const std::span<const DataSymbol> symbols = symbolizer_.data_symbols(place.module);
  const auto above = std::ranges::upper_bound(symbols, place.address, {}, &DataSymbol::address);
  if (above == symbols.begin() || place.address - above[-1].address >= above[-1].size_bytes) return nullptr;
  return &above[-1];
}

std::string_view DataNames::class_at(const Location& place) {
  const DataSymbol* symbol = symbol_at(place);
  if (symbol == nullptr || !symbol->name.starts_with("_ZTV")) return {};
  const auto [entry, is_new] = classes_.try_emplace(symbol);
  if (is_new) {
    constexpr std::string_view prefix = "vtable for ";
    const std::string name = demangle(symbol->name).signature;
    if (name.starts_with(prefix))
      entry->second = type_of_object(shorten_cpp_name(name.substr(prefix.size())));
  }
  return entry->second;
}

std::string_view DataNames::type_of(SiteId site, const Location& first_word) {
  const std::string_view told = attributor_.type_in_stack(site);
  return told.empty() ? class_at(first_word) : told;
}

}  // namespace memlog
