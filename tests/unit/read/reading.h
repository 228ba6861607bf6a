// What the reader's tests share: a pass, with its events as text.
#pragma once

#include <gmock/gmock.h>

#include <string>
#include <vector>

#include "memlog/analysis.h"
#include "read/log_set.h"
#include "support/log_builder.h"
#include "support/scratch.h"

namespace memlog::test {

using Lines = std::vector<std::string>;

struct Pass {
  std::vector<Event> events;
  PassSummary summary;

  EventSink sink() {
    return [this](std::span<const Event> batch, double) {
      events.insert(events.end(), batch.begin(), batch.end());
    };
  }

  /// The addresses of the heap's events, those of frees negated.
  [[nodiscard]] std::vector<int64_t> heap() const {
    std::vector<int64_t> addresses;
    for (const Event& event : events) {
      if (event.kind == EventKind::allocate) addresses.push_back(static_cast<int64_t>(event.address));
      if (event.kind == EventKind::free) addresses.push_back(-static_cast<int64_t>(event.address));
    }
    return addresses;
  }

  [[nodiscard]] std::string warnings() const { return testing::PrintToString(summary.warnings); }
};

inline Pass read_pass(LogSet& logs) {
  Pass pass;
  pass.summary = logs.read(pass.sink());
  return pass;
}

inline Pass read_pass(const std::vector<Path>& paths) {
  LogSet logs(paths);
  return read_pass(logs);
}

inline Pass read_bytes(std::string_view bytes) {
  const Scratch scratch;
  return read_pass({scratch.write("log", bytes)});
}

/// Each event as `KIND [@ADDRESS] [VALUE] [TAG]`, after its pid if that isn't the builder's default or 0.
inline Lines lines_of(const Pass& pass, const Catalog& catalog) {
  static const char* const kinds[] = {
      "allocate",   "free",     "allocate_by_tag", "free_by_tag", "map",       "unmap",
      "remap_from", "remap_to", "pool_allocate",   "pool_free",   "time",      "rss",
      "mark",       "pause",    "resume",          "start",       "end",       "thread_end",
      "span_begin", "span_end", "cpu_sample",      "rss_peak",    "rss_watch", "reserve",
      "commit",     "decommit", "share",           "detach",      "snapshot",  "pss"};
  Lines lines;
  for (const Event& event : pass.events) {
    std::string line = kinds[static_cast<size_t>(event.kind)];
    if (event.kind != EventKind::time) {
      const uint32_t pid = catalog.processes[catalog.threads[event.thread].process].pid;
      if (pid != 0 && pid != ProcessSpec().pid) line.insert(0, std::to_string(pid) + " ");
    }
    if (event.address != 0) line += " @" + std::to_string(event.address);
    if (event.value != 0) line += " " + std::to_string(event.value);
    if (const NameId tag = catalog.sites[event.site].tag; tag != NameId::none)
      line += " " + catalog.names[tag];
    lines.push_back(line);
  }
  return lines;
}

inline Lines read_lines(const std::vector<Path>& paths) {
  LogSet logs(paths);
  const Pass pass = read_pass(logs);
  return lines_of(pass, logs.catalog());
}

/// The message with which the logs are refused.
inline std::string refusal_of(const std::vector<Path>& paths) {
  try {
    read_pass(paths);
  } catch (const Error& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace memlog::test
