#include "recorder/sampling.h"

#include <bit>

#include "os/map_once.h"
#include "os/system_call.h"

namespace memlog {

namespace {

constexpr unsigned slots_per_bucket = 7;
/// A bucket that has once been too full logs every free that falls in it. The analyzer ignores the extras.
constexpr uint8_t overflowed = 1U << slots_per_bucket;

/// Slot by slot, so that only the first slots are mapped while there are few samples.
std::atomic<std::atomic<uintptr_t>*> sampled_addresses[slots_per_bucket];

std::atomic<uintptr_t>* map_slots(unsigned slot) {
  return os::map_once(sampled_addresses[slot], sample_bucket_count * sizeof(uintptr_t));
}

uint64_t next_random() {
  uint64_t value = this_thread.own.random_state += 0x9e37'79b9'7f4a'7c15ULL;
  value = (value ^ value >> 30) * 0xbf58'476d'1ce4'e5b9ULL;
  value = (value ^ value >> 27) * 0x94d0'49bb'1331'11ebULL;
  return value ^ value >> 31;
}

/// -ln(u) for u uniform in (0, 1], without libm: ln m = 2 artanh((m - 1) / (m + 1)), good to 1e-9 on [1, 2).
double next_exponential() {
  constexpr double ln_2 = 0.693147180559945309;
  const uint64_t numerator = (next_random() >> 11) + 1;
  const int exponent = 63 - std::countl_zero(numerator);
  const double mantissa = static_cast<double>(numerator) / static_cast<double>(uint64_t{1} << exponent);
  const double z = (mantissa - 1) / (mantissa + 1);
  double series = 0;
  for (int power = 17; power > 0; power -= 2) series = series * z * z + 1.0 / power;
  return (53 - exponent) * ln_2 - 2 * z * series;
}

int64_t next_gap_bytes() {
  return static_cast<int64_t>(next_exponential() * static_cast<double>(log::file.run().sample_bytes));
}

}  // namespace

bool start_sampling() {
  os::count_touched(sizeof sample_filter);
  return map_slots(0) != nullptr;
}

bool pick_sample(uint64_t size_bytes) {
  // The countdown of a new thread or a forked child starts at zero rather than at a drawn gap.
  const bool is_first = this_thread.own.random_state == 0;
  if (is_first) this_thread.own.random_state = os::now_ns() ^ uint64_t { os::thread_id() } << 40;
  if (is_first && this_thread.bytes_until_sample + sampling_weight(size_bytes) == 0) {
    this_thread.bytes_until_sample = next_gap_bytes();
    if (!reaches_next_sample(size_bytes)) return false;
  }
  this_thread.bytes_until_sample = next_gap_bytes();
  return true;
}

void remember_sampled(uintptr_t address) {
  const size_t bucket = sample_bucket_of(address);
  for (unsigned slot = 0; slot < slots_per_bucket; ++slot) {
    const auto bit = static_cast<uint8_t>(1U << slot);
    std::atomic<uintptr_t>* addresses = map_slots(slot);
    if (addresses == nullptr) break;
    // The acquire pairs with the release in forget_sampled, which has then finished with the slot.
    if ((sample_filter[bucket].fetch_or(bit, std::memory_order_acquire) & bit) != 0) continue;
    addresses[bucket].store(address, std::memory_order_relaxed);
    return;
  }
  sample_filter[bucket].fetch_or(overflowed, std::memory_order_relaxed);
}

bool forget_sampled(uintptr_t address) {
  const size_t bucket = sample_bucket_of(address);
  const uint8_t occupied = sample_filter[bucket].load(std::memory_order_relaxed);
  for (unsigned slot = 0; slot < slots_per_bucket; ++slot) {
    std::atomic<uintptr_t>* addresses = sampled_addresses[slot].load(std::memory_order_relaxed);
    if ((occupied >> slot & 1) == 0 || addresses == nullptr ||
        addresses[bucket].load(std::memory_order_relaxed) != address)
      continue;
    addresses[bucket].store(0, std::memory_order_relaxed);
    sample_filter[bucket].fetch_and(static_cast<uint8_t>(~(1U << slot)), std::memory_order_release);
    return true;
  }
  return (occupied & overflowed) != 0;
}

}  // namespace memlog
