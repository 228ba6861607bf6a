// The ids of the stacks that a stream has logged, by a 96-bit hash of their frames. Among a million stacks
// the chance of any two colliding is below one in 10^17.
#pragma once

#include "unwind/cache_memory.h"
#include "unwind/walker.h"

namespace memlog {

class StackIds {
 public:
  struct Hash {
    uint64_t high;
    uint32_t low;
  };
  static Hash hash_of(unwind::Frames frames);

  /// 0 if unknown.
  [[nodiscard]] uint32_t find(Hash hash) const { return count_ != 0 ? entry_for(hash).id : 0; }

  /// False if it had to forget all the others to make room.
  bool add(Hash hash, uint32_t id);

  void forget_all();
  void release();

 private:
  struct Entry {
    uint64_t high;
    uint32_t low;
    uint32_t id;
  };

  [[nodiscard]] size_t capacity() const { return memory_.size_bytes() / sizeof(Entry); }
  [[nodiscard]] Entry& entry_for(Hash hash) const;
  bool grow();

  unwind::CacheMemory memory_;
  size_t count_ = 0;
};

}  // namespace memlog
