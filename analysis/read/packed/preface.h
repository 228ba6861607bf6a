// What a packed log holds before its events: the summary of the pass that made it, and the catalog.
#pragma once

#include <vector>

#include "read/interner.h"
#include "read/log_set.h"
#include "read/packed/container.h"

namespace memlog::packed {

std::string encode_preface(const PassSummary& summary, const Catalog& catalog,
                           const EmbeddedSymbols& symbols);

/// A preface whose catalog has gone to an Interner.
struct Preface {
  struct Thread {
    ThreadId id;
    ProcessId process_id;
    size_t process;  ///< By the packed log's own numbering.
  };

  PassSummary summary;
  // Each is indexed by the packed log's own ids.
  std::vector<ModuleId> modules;
  std::vector<LocationId> locations;
  std::vector<StackId> stacks;
  std::vector<NameId> names;
  std::vector<SiteId> sites;
  std::vector<Thread> threads;
  std::vector<std::pair<ProcessId, ProcessInfo>> processes;
};

/// `owner` is as for Interner::process. Throws Unreadable and limits::Exceeded.
Preface read_preface(Decompressor& in, Interner& interner, const void* owner);

}  // namespace memlog::packed
