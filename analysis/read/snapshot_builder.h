// Puts a snapshot together from a log's parts, and lets in nothing that breaks HeapSnapshot's promises.
#pragma once

#include <memory>
#include <string_view>

#include "model/heap_snapshot.h"

namespace memlog {

class SnapshotBuilder {
 public:
  SnapshotBuilder(ProcessId process, Duration time, const format::SnapshotBegin& begin);

  // Each returns false, and adds nothing, if the part is out of order or malformed.
  bool add(HeapSnapshot::LoadedModule module);
  bool add(const format::SnapshotRegion& region);
  bool add(const format::SnapshotWords& words);
  bool add(const format::Residency& residency);

  /// One that lacks any of its records is marked as cut off, and has no words.
  std::shared_ptr<HeapSnapshot> finish(const format::SnapshotEnd& end);
  std::shared_ptr<HeapSnapshot> cut_off() { return finish({0, format::gap_cut_off, 0}); }

 private:
  std::shared_ptr<HeapSnapshot> snapshot_ = std::make_shared<HeapSnapshot>();
  uint64_t record_count_ = 0;
  uint64_t next_place_ = 0;
};

}  // namespace memlog
