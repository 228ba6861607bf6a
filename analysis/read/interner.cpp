#include "read/interner.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <deque>
#include <iterator>
#include <map>
#include <tuple>
#include <utility>

#include "read/limits.h"
#include "read/stack_interner.h"

namespace memlog {
namespace {

template <class Id, class Value>
void move_entries(std::vector<Value>& from, Table<Id, Value>& to) {
  for (Value& value : from) to.add(std::move(value));
}

/// Ids count up in the order of first appearance, as the catalog's do. `on_new` is called for a new key.
template <class Map, class OnNew>
auto id_in(Map& ids, const typename Map::key_type& key, const char* what, OnNew on_new) {
  const auto [entry, is_new] = ids.try_emplace(key, static_cast<typename Map::mapped_type>(ids.size()));
  if (is_new && ids.size() > limits::max_table_entries) {
    ids.erase(entry);
    throw limits::too_many(what);
  }
  if (is_new) on_new();
  return entry->second;
}

}  // namespace

void CatalogChanges::move_to(Catalog& catalog) {
  move_entries(modules, catalog.modules);
  move_entries(locations, catalog.locations);
  move_entries(stacks, catalog.stacks);
  move_entries(names, catalog.names);
  move_entries(sites, catalog.sites);
  catalog.embedded.locations.merge(embedded.locations);
  catalog.embedded.problems.merge(embedded.problems);
  for (auto& [key, functions] : embedded.functions)
    std::ranges::move(functions, std::back_inserter(catalog.embedded.functions[key]));
  catalog.embedded.data.merge(embedded.data);
  for (size_t i = 0; i < new_threads; ++i) catalog.threads.add({});
  for (size_t i = 0; i < new_processes; ++i) catalog.processes.add({});
  for (auto& [id, info] : threads) catalog.threads[id] = std::move(info);
  for (auto& [id, info] : processes) catalog.processes[id] = std::move(info);
  catalog.latest_snapshot = std::move(snapshot);
  *this = {};
}

struct Interner::State {
  // Each table starts with the entry that the catalog's does.
  std::map<std::tuple<std::string, std::string, uint64_t, uint64_t, uint64_t>, ModuleId> modules{
      {{}, ModuleId::none}};
  absl::flat_hash_map<std::pair<uint64_t, ModuleId>, LocationId> locations;
  StackInterner stacks;
  absl::flat_hash_map<std::string_view, NameId> names{{"", NameId::none}};
  std::deque<std::string> name_texts{""};
  size_t names_bytes = 0;
  absl::flat_hash_map<std::pair<const void*, uint64_t>, ProcessId> processes;
  absl::flat_hash_map<std::pair<ProcessId, uint64_t>, ThreadId> threads;
  CatalogChanges changes;
  bool repeating = false;
};

Interner::Interner() : state_(std::make_unique<State>()) {}
Interner::~Interner() = default;

ModuleId Interner::module(const Module& module) {
  return id_in(state_->modules,
               {module.path, module.build_id, module.file_bytes, module.modified_ns, module.functions_key},
               "modules", [&] { state_->changes.modules.push_back(module); });
}

LocationId Interner::location(Location location) {
  return id_in(state_->locations, {location.address, location.module}, "code addresses",
               [&] { state_->changes.locations.push_back(location); });
}

StackId Interner::stack(StackNode node) { return state_->stacks.stack(node, state_->changes.stacks); }

SiteId Interner::site(Site site) { return state_->stacks.site(site, state_->changes.sites); }

NameId Interner::name(std::string_view text) {
  if (const auto known = state_->names.find(text); known != state_->names.end()) return known->second;
  if (state_->names_bytes + text.size() > limits::max_names_bytes) {
    throw limits::Exceeded("its names take more than the limit of " +
                           std::to_string(limits::max_names_bytes >> 20) + " MiB");
  }
  state_->names_bytes += text.size();
  return id_in(state_->names, state_->name_texts.emplace_back(text), "names",
               [&] { state_->changes.names.emplace_back(text); });
}

NameId Interner::scope(NameId parent, std::string_view text) {
  if (parent == NameId::none) return name(text);
  const std::string& path = state_->name_texts[index_of(parent)];
  if (path.size() > limits::max_scope_path_bytes) return parent;
  std::string longer = path + '/';
  longer += text;
  if (longer.size() > limits::max_scope_path_bytes) longer += "/...";
  return name(longer);
}

ProcessId Interner::process(const void* owner, uint64_t serial) {
  return id_in(state_->processes, {owner, serial}, "processes", [&] { ++state_->changes.new_processes; });
}

ThreadId Interner::thread(ProcessId process, uint64_t serial) {
  return id_in(state_->threads, {process, serial}, "threads", [&] {
    ++state_->changes.new_threads;
    state_->changes.threads.emplace_back(static_cast<ThreadId>(state_->threads.size() - 1),
                                         ThreadInfo{process, 0, {}});
  });
}

void Interner::describe(ProcessId process, const ProcessInfo& info) {
  if (state_->repeating) return;
  auto& pending = state_->changes.processes;
  if (!pending.empty() && pending.back().first == process) pending.pop_back();
  pending.emplace_back(process, info);
}

void Interner::describe(ThreadId thread, const ThreadInfo& info) {
  if (state_->repeating) return;
  auto& pending = state_->changes.threads;
  if (!pending.empty() && pending.back().first == thread) pending.pop_back();
  pending.emplace_back(thread, info);
}

void Interner::embed(LocationId location, LocationSymbols symbols) {
  if (!state_->repeating) state_->changes.embedded.locations.emplace(location, std::move(symbols));
}

void Interner::embed(ModuleId module, ModuleProblems problems) {
  if (!state_->repeating) state_->changes.embedded.problems.emplace(module, std::move(problems));
}

void Interner::embed(ModuleId module, std::vector<DataSymbol> data) {
  if (!state_->repeating) state_->changes.embedded.data.emplace(module, std::move(data));
}

void Interner::embed(uint64_t key, LoggedFunction function) {
  if (!state_->repeating) state_->changes.embedded.functions[key].push_back(std::move(function));
}

void Interner::set_repeating(bool repeating) { state_->repeating = repeating; }

CatalogChanges Interner::take_changes() { return std::exchange(state_->changes, {}); }

}  // namespace memlog
