#include "views/parts/filter.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>

#include "base/shown_name.h"
#include "model/process_names.h"
#include "text/glob.h"
#include "views/table.h"

namespace memlog {
namespace {

/// Functions with the same code share a row, which each of their names picks.
bool matches_a_name_in(std::string_view label, std::string_view glob) {
  const auto matches = [&](std::string_view name) { return text::glob_matches(glob, name); };
  return matches(label) || std::ranges::any_of(twin_names_in(label), matches);
}

}  // namespace

bool Filter::Entries::judge(size_t index, const std::function<bool(const std::string& entry)>& matches) {
  bool kept = false;
  for (size_t i = 0; i < entries_.size(); ++i) {
    if (matches(entries_[i])) kept = matched_[i] = true;
  }
  if (index >= verdicts_.size()) verdicts_.resize(index + 1);
  verdicts_[index] = kept;
  return kept;
}

bool Filter::Entries::revise(size_t count, const std::function<bool(size_t index)>& keeps) {
  const auto earlier = std::exchange(verdicts_, {});
  matched_.assign(entries_.size(), false);
  bool changed = false;
  for (size_t index = 0; index < count; ++index) {
    const bool kept = keeps(index);
    changed |= index < earlier.size() && earlier[index] == !kept;
  }
  return changed;
}

Filter::Filter(const Catalog& catalog, Attributor& attributor, const Query& query)
    : catalog_(catalog),
      attributor_(attributor),
      matches_own_(query.by == GroupBy::own),
      has_since_(query.since.has_value()),
      processes_(query.processes),
      threads_(query.threads),
      block_tags_{Entries(query.tags), Entries(query.tags), Entries(query.tags)},
      sample_tags_(query.tags) {}

bool Filter::matches(const std::string& entry, ProcessId id) const {
  const ProcessInfo& process = catalog_.processes[id];
  return entry == std::to_string(process.pid) || text::glob_matches(entry, program_name(process)) ||
         (!process.command.empty() && text::glob_matches(entry, process.command.front())) ||
         text::glob_matches(entry, fmt::format("{}", fmt::join(process.command, " ")));
}

bool Filter::matches(const std::string& entry, ThreadId id) const {
  const ThreadInfo& thread = catalog_.threads[id];
  return entry == std::to_string(thread.tid) || text::glob_matches(entry, thread.name);
}

bool Filter::matches(const std::string& entry, SiteId site) const {
  return matches_a_name_in(attributor_.label(site, GroupBy::tag), entry) ||
         (matches_own_ && matches_a_name_in(attributor_.label(site, GroupBy::own), entry));
}

bool Filter::revise() {
  const bool processes_changed = processes_.revise(
      catalog_.processes.size(), [&](size_t index) { return keeps_process(static_cast<ProcessId>(index)); });
  const bool threads_changed = threads_.revise(
      catalog_.threads.size(), [&](size_t index) { return keeps_thread(static_cast<ThreadId>(index)); });
  return processes_changed || threads_changed;
}

const Filter::Entries& Filter::tags_of(View view) const {
  return shows_memory(view) ? block_tags_[index_of(kind_of(view).kind)] : sample_tags_;
}

std::vector<std::string> Filter::warnings(View view) const {
  std::vector<std::string> warnings;
  for (const auto& [noun, entries] : {std::pair("process", &processes_), std::pair("thread", &threads_)}) {
    for (size_t i = 0; i < entries->size(); ++i) {
      if (!entries->has_matched(i))
        warnings.push_back(fmt::format("no {} matches '{}'", noun, entries->text(i)));
    }
  }
  const Entries& tags = tags_of(view);
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags.has_matched(i)) continue;
    std::string& warning = warnings.emplace_back(fmt::format("no tag matches '{}'", tags.text(i)));
    // A tag that matches only what another view shows leaves this one empty, so that view is named.
    for (const ViewKind& other : view_kinds()) {
      if (other.applies_tags || !tags_of(other.view).has_matched(i)) continue;
      warning += fmt::format(" in this view; see --view {}", other.name);
      break;
    }
  }
  return warnings;
}

}  // namespace memlog
