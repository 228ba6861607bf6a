// The running figures of one row or one stack, at a few instructions an event.
#pragma once

#include <algorithm>
#include <cstdint>

#include "aggregate/usage.h"
#include "replay/listener.h"

namespace memlog {

/// Counts the total's new peaks. Copying every account's bytes at each would cost a scan for each event of a
/// growing heap; instead an account does it for itself, just before it first changes after a peak.
enum class PeakSerial : uint64_t {};

class Account {
 public:
  void add(const Block& block, PeakSerial peak) {
    note_peak(peak);
    allocations_ += block.count;
    allocated_bytes_ += block.bytes;
    held_bytes_ += block.bytes;
    high_bytes_ = std::max(high_bytes_, held_bytes_);
  }

  void remove(const Block& block, bool temporary, PeakSerial peak) {
    release(block.bytes, peak);
    frees_ += block.count;
    temporary_ += temporary ? 1 : 0;
  }

  void abandon(const Block& block, PeakSerial peak) {
    release(block.bytes, peak);
    abandoned_bytes_ += block.bytes;
  }

  /// Counts start again; what is live stays.
  void open_window() {
    opening_blocks_ += allocations_ - frees_;
    opening_bytes_ = held_bytes_ + abandoned_bytes_;
    opening_held_bytes_ = held_bytes_;
    allocations_ = frees_ = 0;
    allocated_bytes_ = temporary_ = earlier_high_bytes_ = 0;
    high_bytes_ = low_bytes_ = held_bytes_;
  }

  /// What it has on the timeline: its live bytes, less those of processes that have ended.
  [[nodiscard]] uint64_t held_bytes() const { return held_bytes_; }
  [[nodiscard]] uint64_t peak_bytes() const { return std::max(earlier_high_bytes_, high_bytes_); }

  /// The range of held_bytes since the window opened, or since `restart_range`.
  [[nodiscard]] uint64_t low_bytes() const { return low_bytes_; }
  [[nodiscard]] uint64_t high_bytes() const { return high_bytes_; }
  void restart_range() {
    earlier_high_bytes_ = peak_bytes();
    high_bytes_ = low_bytes_ = held_bytes_;
  }

  [[nodiscard]] Usage usage(PeakSerial peak) const {
    const uint64_t live_bytes = held_bytes_ + abandoned_bytes_;
    return {.allocations = whole_count(allocations_),
            .frees = whole_count(frees_),
            .allocated_bytes = allocated_bytes_,
            .freed_bytes = opening_bytes_ + allocated_bytes_ - live_bytes,
            .peak_bytes = peak_bytes(),
            .bytes_at_peak = peak == noted_peak_ ? bytes_at_peak_ : held_bytes_,
            .live_bytes = live_bytes,
            .live_blocks = whole_count(opening_blocks_ + allocations_ - frees_),
            .growth_bytes = static_cast<int64_t>(live_bytes) - static_cast<int64_t>(opening_bytes_),
            .temporary = temporary_,
            .start_bytes = opening_held_bytes_};
  }

 private:
  void note_peak(PeakSerial peak) {
    if (peak == noted_peak_) return;
    bytes_at_peak_ = held_bytes_;
    noted_peak_ = peak;
  }

  void release(uint64_t bytes, PeakSerial peak) {
    note_peak(peak);
    held_bytes_ -= bytes;
    low_bytes_ = std::min(low_bytes_, held_bytes_);
  }

  uint64_t held_bytes_ = 0;
  double allocations_ = 0;  // Sampled blocks count for fractions. Whole numbers stay exact up to 2^53.
  uint64_t high_bytes_ = 0;
  PeakSerial noted_peak_{};
  uint64_t allocated_bytes_ = 0;
  double frees_ = 0;
  uint64_t bytes_at_peak_ = 0;
  uint64_t low_bytes_ = 0;
  uint64_t earlier_high_bytes_ = 0;
  uint64_t temporary_ = 0;
  uint64_t abandoned_bytes_ = 0;
  uint64_t opening_bytes_ = 0;
  uint64_t opening_held_bytes_ = 0;
  double opening_blocks_ = 0;
};

}  // namespace memlog
