#include "views/spans/names.h"

#include <fmt/format.h>

#include "model/process_names.h"
#include "text/glob.h"

namespace memlog {

std::optional<SpanName> SpanNames::of_span(ProcessId process, SiteId site) {
  const std::string& globs = catalog_.processes[process].span_globs;
  if (index_of(process) >= sites_by_process_.size()) sites_by_process_.resize(catalog_.processes.size());
  NamesOfSites*& sites = sites_by_process_[index_of(process)];
  if (sites == nullptr) sites = &sites_by_globs_[globs];

  const auto [entry, is_new] = sites->try_emplace(site);
  if (is_new) entry->second = look_up(catalog_.sites[site], globs);
  return entry->second;
}

SpanName SpanNames::of_process(ProcessId process) {
  const ProcessInfo& info = catalog_.processes[process];
  return intern(Kind::process, fmt::format("{} ({})", program_name(info), info.pid));
}

SpanName SpanNames::intern(Kind kind, const std::string& text) {
  const auto [entry, is_new] = names_.try_emplace({kind, text});
  if (is_new) entry->second = texts_.add(text);
  return entry->second;
}

std::optional<SpanName> SpanNames::look_up(const Site& site, const std::string& globs) {
  if (site.stack == StackId::empty) {
    return intern(Kind::scope, site.tag == NameId::none ? "?" : catalog_.names[site.tag]);
  }
  // The last symbol is the function itself: those before it were inlined at its first instruction.
  const LocationId entry = catalog_.stacks[site.stack].location;
  const std::string& function = symbolizer_.symbols_at(entry).back().function;
  if (!text::any_glob_matches(globs, function)) return std::nullopt;
  return intern(Kind::function, function);
}

}  // namespace memlog
