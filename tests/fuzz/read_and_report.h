// What the readers' fuzzers do with a log: check that a pass keeps LogSet's promises, then make a report.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <utility>

#include "memlog/analysis/error.h"
#include "query/inquiry.h"

namespace memlog::test {

inline void require(bool holds, const char* promise) {
  if (holds) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

inline Query any_query(FuzzedDataProvider& input) {
  const auto choice = input.ConsumeIntegral<uint8_t>();
  Query query;
  query.view = static_cast<View>(choice % 6);
  query.by = static_cast<GroupBy>(choice / 6 % 8);
  query.stacks_per_row = choice / 48 % 2;
  if (choice / 96 == 1) query.from = Duration(5);
  return query;
}

/// Returns a hash of the events.
inline uint64_t checked_pass(LogSet& logs) {
  uint64_t hash = 0;
  uint64_t time_ns = 0;
  std::set<ProcessId> started;
  logs.read([&](std::span<const Event> events, double /*fraction_read*/) {
    const Catalog& catalog = logs.catalog();
    for (const Event& event : events) {
      hash = (hash * 31 + event.address) * 31 + event.value + index_of(event.site) + index_of(event.thread);
      require(index_of(event.site) < catalog.sites.size(), "the catalog holds every site");
      if (event.kind == EventKind::time) {
        require(std::exchange(time_ns, event.value) <= event.value, "time never decreases");
      } else {
        require(index_of(event.thread) < catalog.threads.size(), "the catalog holds every thread");
        require(started.insert(catalog.threads[event.thread].process).second ==
                    (event.kind == EventKind::process_start),
                "a process starts once, before its other events");
      }
    }
  });
  return hash;
}

inline void read_and_report(std::string_view log, const Query& query) {
  static const int file = memfd_create("log", 0);
  require(
      ftruncate(file, 0) == 0 && pwrite(file, log.data(), log.size(), 0) == static_cast<ssize_t>(log.size()),
      "the log can be written");
  try {
    LogSet logs({"/proc/self/fd/" + std::to_string(file)});
    const uint64_t hash = checked_pass(logs);
    require(checked_pass(logs) == hash, "every pass gives the same events");
    Symbolizer symbolizer(logs.catalog());
    (void)answer(logs, symbolizer, {query});
  } catch (const Error& error) {
    require(*error.what() != '\0', "a refusal has a message");
  }
}

}  // namespace memlog::test
