// Logs a stream's new stacks, each by how it differs from the one before, and the modules that they need.
#pragma once

#include "log/writer.h"
#include "os/loaded_modules.h"
#include "recorder/call_path.h"

namespace memlog {

class StackRecords {
 public:
  /// `storage` has room for storage_words(depth).
  StackRecords(log::Writer& writer, uintptr_t* storage)
      : writer_(writer), encoded_frames_(reinterpret_cast<uint8_t*>(storage)) {}
  static size_t storage_words(uint32_t depth) {
    return depth * format::max_varint_bytes / sizeof(uintptr_t) + 1;
  }

  /// `entry` is the id of the allocation function's name.
  void write(uint32_t id, CallPath& path, bool is_folded, uint32_t entry);
  void forget_code();

 private:
  format::NextStack encoded(const CallPath& path, uint32_t first, uintptr_t before);
  bool announce_module_at(uintptr_t pc);
  void announce_perf_map();

  static constexpr size_t max_announced = 256;

  log::Writer& writer_;
  uint8_t* encoded_frames_;
  // The places in the path that the chunk's previous stack covered.
  uint32_t previous_begin_ = 0;
  uint32_t previous_end_ = 0;
  uint32_t previous_id_ = 0;
  uint32_t previous_chunk_ = 0;
  bool may_share_ = false;

  os::AddressRange announced_[max_announced];
  size_t announced_count_ = 0;
  size_t latest_announced_ = 0;
  uint64_t perf_map_bytes_ = UINT64_MAX;  ///< As last logged.
  os::Path module_path_;
};

}  // namespace memlog
