// Gives equal things equal ids, across streams, files and passes.
//
// Decoding runs ahead of the sink on a thread of its own, so it never touches the Catalog. It hands out
// ids, and each batch of events carries the entries that are new since the batch before.
#pragma once

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "model/catalog.h"

namespace memlog {

struct CatalogChanges {
  std::vector<Module> modules;
  std::vector<Location> locations;
  std::vector<StackNode> stacks;
  std::vector<std::string> names;
  std::vector<Site> sites;
  EmbeddedSymbols embedded;
  std::shared_ptr<const HeapSnapshot> snapshot;
  size_t new_threads = 0;
  size_t new_processes = 0;
  std::vector<std::pair<ThreadId, ThreadInfo>> threads;
  std::vector<std::pair<ProcessId, ProcessInfo>> processes;

  /// Leaves this empty.
  void move_to(Catalog& catalog);
};

/// Members that add an entry throw limits::Exceeded.
class Interner {
 public:
  Interner();
  ~Interner();

  ModuleId module(const Module& module);
  LocationId location(Location location);
  StackId stack(StackNode node);
  NameId name(std::string_view text);
  /// The path `parent/text`.
  NameId scope(NameId parent, std::string_view text);
  SiteId site(Site site);
  /// A serial means something only within its log, which `owner` stands for.
  ProcessId process(const void* owner, uint64_t serial);
  ThreadId thread(ProcessId process, uint64_t serial);

  void describe(ProcessId process, const ProcessInfo& info);
  void describe(ThreadId thread, const ThreadInfo& info);
  /// The first to be given stays.
  void embed(LocationId location, LocationSymbols symbols);
  void embed(ModuleId module, ModuleProblems problems);
  /// Adds to the functions of that Module::functions_key.
  void embed(uint64_t key, LoggedFunction function);
  void embed(ModuleId module, std::vector<DataSymbol> data);
  /// While a pass repeats an earlier one, descriptions are ignored, so that they keep their final values.
  void set_repeating(bool repeating);

  CatalogChanges take_changes();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog
