// --format packed: the whole log, small, and with the symbols that its reports need.
#include <algorithm>
#include <iterator>

#include "output/output.h"
#include "read/packed/block_encoder.h"
#include "read/packed/preface.h"
#include "workspace.h"

namespace memlog {
namespace {

bool names_same_function(const Symbol& a, const Symbol& b) {
  return a.function == b.function && a.signature == b.signature && a.rust == b.rust;
}

EmbeddedSymbols symbols_of(const Catalog& catalog) {
  std::vector<std::vector<LocationId>> by_module(catalog.modules.size());
  for (size_t i = 0; i < catalog.locations.size(); ++i) {
    const auto location = static_cast<LocationId>(i);
    by_module[index_of(catalog.locations[location].module)].push_back(location);
  }

  EmbeddedSymbols embedded;
  for (size_t i = 0; i < by_module.size(); ++i) {
    // A symbolizer for each module shows which warnings are that module's, and holds one's DWARF at a time.
    Symbolizer symbolizer(catalog);
    ModuleProblems& problems = embedded.problems[static_cast<ModuleId>(i)];
    for (const LocationId location : by_module[i]) symbolizer.function_at(location);
    problems.with_functions = symbolizer.warnings();
    for (const LocationId location : by_module[i]) {
      LocationSymbols& symbols = embedded.locations[location];
      std::ranges::copy(symbolizer.symbols_at(location), std::back_inserter(symbols.symbols));
      const Symbol& listed = symbolizer.function_at(location);
      if (!names_same_function(listed, symbols.symbols.back())) symbols.listed = {listed};
    }
    problems.with_lines = symbolizer.warnings();
  }
  return embedded;
}

}  // namespace

void write_packed(const OutputJob& job, std::ostream& out) {
  Workspace& workspace = job.analysis.workspace();
  // The catalog comes first in the file, and is whole only after a pass.
  const PassSummary summary =
      workspace.read([](std::span<const Event> /*events*/, double /*fraction_read*/) {});
  const Catalog& catalog = workspace.catalog();
  const LogOutline& outline = workspace.logs().outline();

  packed::write_start(out, {outline.origin.run_id, outline.origin.creator_pid,
                            outline.origin.start_realtime_ns, static_cast<uint64_t>(outline.interval.count()),
                            static_cast<uint64_t>(summary.duration.count())});
  packed::Compressor compressor(out);
  compressor.write(packed::encode_preface(summary, catalog, symbols_of(catalog)));
  packed::BlockEncoder encoder(catalog, compressor);
  workspace.read([&](std::span<const Event> events, double /*fraction_read*/) { encoder.add(events); });
  encoder.finish();
  compressor.finish();
}

}  // namespace memlog
