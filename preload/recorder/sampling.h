// MEMLOG_SAMPLE: picks allocations by bytes, with exponential gaps, and knows the picked blocks again.
#pragma once

#include <atomic>
#include <cstdint>

#include "recorder/threads.h"

namespace memlog {

bool start_sampling();

/// A block of no bytes counts as one, so that it has a chance too.
inline int64_t sampling_weight(uint64_t size_bytes) {
  return static_cast<int64_t>(size_bytes + (size_bytes == 0 ? 1 : 0));
}

/// All that an unsampled allocation costs.
inline bool reaches_next_sample(uint64_t size_bytes) {
  return (this_thread.bytes_until_sample -= sampling_weight(size_bytes)) < 0;
}

/// After reaches_next_sample: draws the next gap, and says whether the block is picked.
bool pick_sample(uint64_t size_bytes);

inline constexpr size_t sample_bucket_count = 1 << 16;

/// A bit for each occupied slot of a bucket. A block's bit is set before the program has its address, so
/// the program's own ordering makes it visible to the thread that frees it.
inline constinit std::atomic<uint8_t> sample_filter[sample_bucket_count];

/// Neighbouring blocks share a cache line of the filter, and each MiB of addresses starts somewhere else.
inline size_t sample_bucket_of(uintptr_t address) {
  return ((address >> 10) + (address >> 20) * 0x9a37) % sample_bucket_count;
}

/// All that an unsampled free costs.
inline bool may_be_sampled(uintptr_t address) {
  return sample_filter[sample_bucket_of(address)].load(std::memory_order_relaxed) != 0;
}

void remember_sampled(uintptr_t address);

/// Whether the block's free must be logged.
bool forget_sampled(uintptr_t address);

}  // namespace memlog
