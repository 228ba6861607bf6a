#include "output/packed_data.h"

#include <vector>

#include "graph/object_graph.h"

namespace memlog {

void embed_data_symbols(LogSet& logs, const Symbolizer& symbolizer, EmbeddedSymbols& embedded) {
  if (!logs.has_snapshots()) return;
  std::vector<bool> is_needed(logs.catalog().modules.size());
  logs.read([&](std::span<const Event> /*events*/, double /*fraction_read*/) {
    logs.skim_the_rest();
    const std::shared_ptr<const HeapSnapshot>& snapshot = logs.catalog().latest_snapshot;
    if (!snapshot) return;
    snapshot->for_each_word([&](uint64_t place, uint64_t value) {
      for (const uint64_t address : {place, value})
        is_needed.at(index_of(location_in(*snapshot, address).module)) = true;
    });
  });
  for (size_t index = 1; index < is_needed.size(); ++index) {
    if (!is_needed[index]) continue;
    Symbolizer fresh = symbolizer.fresh();
    const std::span<const DataSymbol> symbols = fresh.data_symbols(static_cast<ModuleId>(index));
    embedded.data[static_cast<ModuleId>(index)].assign(symbols.begin(), symbols.end());
  }
}

}  // namespace memlog
