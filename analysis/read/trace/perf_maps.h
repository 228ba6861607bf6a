// The perf maps of one log's processes: those that the launcher copied into it, or else those in /tmp.
#pragma once

#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "read/trace/chunk_index.h"
#include "read/trace/perf_map.h"

namespace memlog {

/// Opens a process's map, in `tmp` or if that is closed in /tmp. Nobody removes these files, and pids come
/// round again, so one counts only if it was last written between these two times, in nanoseconds since 1970.
Descriptor open_perf_map(const Descriptor& tmp, uint32_t pid, std::pair<uint64_t, uint64_t> written_ns);

/// It reads nothing until it is asked. Its answers never change, so every pass finds the same frames.
class PerfMaps {
 public:
  PerfMaps(const InputFile& log, const ChunkIndex& index) : log_(log), index_(index) {}

  /// As PerfMap::name_at, for the process of that serial.
  const std::string* name_at(uint32_t serial, const ProcessInfo& process, uint64_t address,
                             uint64_t then_bytes);

 private:
  friend class Handover;

  void read_copies();
  void read_original(const ProcessInfo& process, PerfMap& map) const;

  const InputFile& log_;
  const ChunkIndex& index_;
  std::map<uint32_t, PerfMap> copies_;  ///< By serial, as are the originals.
  std::map<uint32_t, PerfMap> originals_;
  std::map<size_t, size_t> chunks_read_;  ///< By stream, of those that won't grow.
  uint64_t looks_read_ = 0;
  std::map<std::tuple<uint32_t, uint64_t, uint64_t>, const std::string*> answers_;
};

}  // namespace memlog
