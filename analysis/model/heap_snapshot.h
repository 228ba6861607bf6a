// Which words of a process pointed where, at one moment. The blocks are the live heap's at that moment:
// replay/snapshot_parts.h brings the two together.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "format/snapshot.h"
#include "model/catalog.h"

namespace memlog {

using format::RegionKind;
using format::SnapshotCause;

struct HeapSnapshot {
  struct LoadedModule {
    uint64_t start = 0;
    uint64_t end = 0;
    uint64_t load_bias = 0;  ///< An address less this is an address in the ELF file.
    ModuleId id = ModuleId::none;
  };

  struct Region {
    uint64_t start = 0;
    uint64_t end = 0;
    RegionKind kind = RegionKind::heap;
    uint32_t tid = 0;  ///< Of a stack, thread-locals or registers. The thread may never have allocated.
    std::string name;  ///< That thread's, or the kernel's for a mapping.
  };

  /// Valid words, as format::WordCoder writes them, and then its room_bytes of padding.
  struct Words {
    uint64_t base_place = 0;
    std::string coded;
  };

  ProcessId process{};
  uint32_t number = 0;  ///< Among its process's, from 1.
  SnapshotCause cause = SnapshotCause::exit;
  std::string name;
  uint32_t gaps = 0;  ///< A set of format::SnapshotGap.
  Duration time{};
  Duration stood_still{};

  std::vector<LoadedModule> modules;  ///< Ascending.
  std::vector<Region> regions;        ///< Ascending, and without overlaps.
  std::vector<Words> words;
  uint64_t word_count = 0;
  std::string residency;  ///< The bytes of its format::Residency records.

  /// A packed log's events have a slot number, times 16, for an address. This has each slot's true one.
  std::vector<uint64_t> slot_addresses;

  /// Without them, nothing can be said of what is lost or who holds it.
  [[nodiscard]] bool has_all_words() const {
    return (gaps & (format::gap_sampled | format::gap_cut_off)) == 0;
  }

  /// Calls `visit(place, value)` in ascending order of place, for each aligned word that points into the
  /// heap or at what looks like a vtable. Free memory has words too, which mean nothing.
  template <class Visit>
  void for_each_word(Visit visit) const {
    for (const Words& run : words) {
      format::WordCoder coder{.place = run.base_place};
      const auto* at = reinterpret_cast<const uint8_t*>(run.coded.data());
      const uint8_t* const end = at + run.coded.size() - format::WordCoder::room_bytes;
      for (uint64_t value = 0; at < end;) {
        at = coder.get(at, value);
        visit(coder.place, value);
      }
    }
  }
};

}  // namespace memlog
