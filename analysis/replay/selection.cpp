#include "replay/selection.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <utility>

#include "text/glob.h"

namespace memlog {
namespace {

/// One of a query's filters, which remembers its verdicts and which of its entries have been of use.
class Filter {
 public:
  Filter(std::string_view noun, const std::vector<std::string>& entries)
      : noun_(noun), entries_(entries), matched_(entries.size()) {}

  /// `matches(entry)` says whether an entry matches the thing with this index.
  template <class Matches>
  bool keeps(size_t index, const Matches& matches) {
    if (entries_.empty()) return true;
    if (index >= verdicts_.size()) verdicts_.resize(index + 1);
    if (!verdicts_[index]) {
      bool kept = false;
      for (size_t i = 0; i < entries_.size(); ++i) {
        if (matches(entries_[i])) kept = matched_[i] = true;
      }
      verdicts_[index] = kept;
    }
    return *verdicts_[index];
  }

  /// Asks `judge` afresh about the first `count` indexes, and says whether any verdict has changed.
  template <class Judge>
  bool revise(size_t count, const Judge& judge) {
    const auto earlier = std::exchange(verdicts_, {});
    matched_.assign(entries_.size(), false);
    bool changed = false;
    for (size_t index = 0; index < count; ++index) {
      const bool kept = judge(index);
      changed |= index < earlier.size() && earlier[index] == !kept;
    }
    return changed;
  }

  [[nodiscard]] bool has_matched(size_t entry) const { return matched_[entry]; }

  void warn_of_unused(std::vector<std::string>& warnings) const {
    for (size_t i = 0; i < entries_.size(); ++i) {
      if (!matched_[i]) warnings.push_back(fmt::format("no {} matches '{}'", noun_, entries_[i]));
    }
  }

 private:
  std::string_view noun_;
  const std::vector<std::string>& entries_;
  std::vector<bool> matched_;
  std::vector<std::optional<bool>> verdicts_;
};

bool process_matches(const std::string& entry, const ProcessInfo& process) {
  return entry == std::to_string(process.pid) || text::glob_matches(entry, program_name(process)) ||
         (!process.command.empty() && text::glob_matches(entry, process.command.front())) ||
         text::glob_matches(entry, fmt::format("{}", fmt::join(process.command, " ")));
}

/// A name stands alone where it can, so that it means the same in another run; otherwise it gets its id.
std::vector<std::string> distinct_names(const std::vector<std::pair<std::string, uint32_t>>& names_and_ids) {
  std::map<std::string_view, size_t> uses;
  for (const auto& [name, id] : names_and_ids) ++uses[name];
  std::map<std::string, size_t> repeats;
  std::vector<std::string> names;
  for (const auto& [name, id] : names_and_ids) {
    std::string full = name.empty()      ? std::to_string(id)
                       : uses[name] == 1 ? name
                                         : fmt::format("{} ({})", name, id);
    // An exec keeps its ids, and the kernel reuses them.
    if (const size_t repeat = ++repeats[full]; repeat > 1) full += fmt::format(" #{}", repeat);
    names.push_back(std::move(full));
  }
  return names;
}

}  // namespace

std::string program_name(const ProcessInfo& process) {
  if (process.command.empty()) return {};
  const std::string& path = process.command.front();
  // A server's title, such as "nginx: master process /usr/sbin/nginx", is no path.
  if (path.substr(0, path.find('/')).find(' ') != std::string::npos) return path;
  return path.substr(path.rfind('/') + 1);
}

struct Selection::State {
  explicit State(const Query& query)
      : processes("process", query.processes), threads("thread", query.threads) {}

  RowId row_of_key(uint64_t key) {
    const auto [entry, is_new] = rows_by_key.try_emplace(key, static_cast<RowId>(keys.size()));
    if (is_new) keys.push_back(key);
    return entry->second;
  }

  /// A tag that matches only what another view shows leaves this one empty, so that view is named.
  void warn_of_unused_tags(const Query& query, std::vector<std::string>& warnings) const {
    const View shown = query.view == View::leaks ? View::heap : query.view;
    for (size_t entry = 0; entry < query.tags.size(); ++entry) {
      const auto has_it = [&](View source) {
        return tags.contains(source) && tags.at(source).has_matched(entry);
      };
      if (has_it(shown)) continue;
      std::string& warning = warnings.emplace_back(fmt::format("no tag matches '{}'", query.tags[entry]));
      for (const auto& [source, flag] : {std::pair{View::heap, "heap"},
                                         {View::mapped, "mapped"},
                                         {View::pools, "pools"},
                                         {View::cpu, "cpu"}}) {
        if (!has_it(source)) continue;
        warning += fmt::format(" in this view; see --view {}", flag);
        break;
      }
    }
  }

  std::map<View, Filter> tags;
  Filter processes;
  Filter threads;

  /// Each row has a key (its size, thread or process) or else a label.
  std::vector<uint64_t> keys;
  std::unordered_map<uint64_t, RowId> rows_by_key;
  std::unordered_map<std::string_view, RowId> rows_by_label;
  std::vector<std::string_view> labels;
  /// Of every thread or every process in the catalog, worked out when first needed.
  std::vector<std::string> names;
};

Selection::Selection(Workspace& workspace, Query query)
    : workspace_(workspace),
      query_(std::move(query)),
      attributor_(workspace.catalog(), workspace.symbolizer(), query_),
      state_(std::make_unique<State>(query_)) {}

Selection::~Selection() = default;

bool Selection::keeps_process(ProcessId process) {
  return state_->processes.keeps(index_of(process), [&](const std::string& entry) {
    return process_matches(entry, catalog().processes[process]);
  });
}

bool Selection::keeps_thread(ThreadId thread) {
  const ThreadInfo& info = catalog().threads[thread];
  return keeps_process(info.process) &&
         state_->threads.keeps(index_of(thread), [&](const std::string& entry) {
           return entry == std::to_string(info.tid) || text::glob_matches(entry, info.name);
         });
}

bool Selection::keeps_site(SiteId site, View source) {
  // There the tag filter picks spans, each with all of its blocks.
  if (query_.view == View::spans) return true;
  Filter& tags = state_->tags.try_emplace(source, "tag", query_.tags).first->second;
  return tags.keeps(index_of(site), [&](const std::string& entry) {
    return text::glob_matches(entry, attributor_.label(site, GroupBy::tag));
  });
}

bool Selection::revise_threads() {
  state_->names.clear();
  const bool processes_changed = state_->processes.revise(
      catalog().processes.size(), [&](size_t index) { return keeps_process(static_cast<ProcessId>(index)); });
  const bool threads_changed = state_->threads.revise(
      catalog().threads.size(), [&](size_t index) { return keeps_thread(static_cast<ThreadId>(index)); });
  return processes_changed || threads_changed;
}

RowId Selection::row_of(SiteId site, ThreadId thread) {
  if (query_.by == GroupBy::thread) return state_->row_of_key(index_of(thread));
  if (query_.by == GroupBy::process) return state_->row_of_key(index_of(catalog().threads[thread].process));
  const std::string_view label = attributor_.label(site, query_.by);
  const auto [entry, is_new] = state_->rows_by_label.try_emplace(label, static_cast<RowId>(row_count()));
  if (is_new) state_->labels.push_back(label);
  return entry->second;
}

RowId Selection::row_of_size(uint64_t size_bytes) { return state_->row_of_key(size_bytes); }

size_t Selection::row_count() const { return state_->keys.size() + state_->labels.size(); }

std::string Selection::row_name(RowId row) const {
  if (state_->keys.empty()) return std::string(state_->labels[index_of(row)]);
  const uint64_t key = state_->keys[index_of(row)];
  if (query_.by == GroupBy::size) return std::to_string(key);
  if (key >= state_->names.size()) {
    std::vector<std::pair<std::string, uint32_t>> named;
    if (query_.by == GroupBy::thread) {
      for (const ThreadInfo& thread : catalog().threads) named.emplace_back(thread.name, thread.tid);
    } else {
      for (const ProcessInfo& process : catalog().processes)
        named.emplace_back(program_name(process), process.pid);
    }
    state_->names = distinct_names(named);
  }
  return state_->names[key];
}

bool Selection::row_precedes(RowId a, RowId b) const {
  if (state_->keys.empty()) return state_->labels[index_of(a)] < state_->labels[index_of(b)];
  return state_->keys[index_of(a)] < state_->keys[index_of(b)];
}

std::vector<std::string> Selection::warnings() const {
  std::vector<std::string> warnings;
  state_->processes.warn_of_unused(warnings);
  state_->threads.warn_of_unused(warnings);
  if (query_.view != View::spans) state_->warn_of_unused_tags(query_, warnings);
  for (const auto& more : {workspace_.symbolizer().warnings(), attributor_.warnings()}) {
    warnings.insert(warnings.end(), more.begin(), more.end());
  }
  return warnings;
}

}  // namespace memlog
