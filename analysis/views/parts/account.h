// The running figures of one row or one stack, at a few instructions an event.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

#include "replay/past_fact.h"
#include "views/parts/usage.h"

namespace memlog {

/// Counts the total's new peaks. Copying every account's bytes at each would cost a scan for each event of a
/// growing heap; instead an account does it for itself, just before it first changes after a peak.
enum class PeakSerial : uint64_t {};

inline PeakSerial next(PeakSerial peak) { return static_cast<PeakSerial>(index_of(peak) + 1); }

/// A part of the total: now, and at the total's peak.
class HeldBytes {
 public:
  /// Modulo 2^64.
  [[gnu::always_inline]] void add(uint64_t bytes, PeakSerial peak) {
    if (peak != noted_peak_) {
      bytes_at_peak_ = bytes_;
      noted_peak_ = peak;
    }
    bytes_ += bytes;
  }

  [[nodiscard]] uint64_t now() const { return bytes_; }
  [[nodiscard]] uint64_t at(PeakSerial peak) const { return peak == noted_peak_ ? bytes_at_peak_ : bytes_; }

 private:
  uint64_t bytes_ = 0;
  PeakSerial noted_peak_{};
  uint64_t bytes_at_peak_ = 0;
};

class Account {
 public:
  [[gnu::always_inline]] void apply(const BlockChange& change, PeakSerial peak) {
    held_.add(change.added_bytes(), peak);
    peak_bytes_ = std::max(peak_bytes_, held_.now());
    allocated_bytes_ += change.allocated_bytes();
    counts_[change.is_free() ? 1 : 0] += change.count;
    temporary_ += static_cast<uint64_t>(change.temporary);
  }

  void abandon(const Block& block, PeakSerial peak) {
    held_.add(-block.bytes, peak);
    abandoned_bytes_ += block.bytes;
  }

  /// What a folded past says of one of its sites.
  void take(const PastFact& fact, PeakSerial peak) {
    if (const auto* level = fact.as<past::Level>()) {
      held_.add(level->added_bytes, peak);
      peak_bytes_ = std::max(peak_bytes_, held_.now());
    } else if (const auto* churn = fact.as<past::Churn>()) {
      for (double& count : counts_) count += churn->count;
      allocated_bytes_ += churn->allocated_bytes;
      temporary_ += churn->temporary;
    } else if (fact.as<past::Remnant>() != nullptr) {
      const Block all = all_copies(fact);
      counts_[0] += all.count;
      allocated_bytes_ += all.bytes;
      abandoned_bytes_ += all.bytes;
    }
  }

  /// Counts start again; what is live stays.
  void open_window() {
    opening_blocks_ += allocations() - frees();
    opening_bytes_ = held_.now() + abandoned_bytes_;
    opening_held_bytes_ = peak_bytes_ = held_.now();
    counts_ = {};
    allocated_bytes_ = temporary_ = 0;
  }

  /// What it has on the timeline: its live bytes, less those of processes that have ended.
  [[nodiscard]] uint64_t held_bytes() const { return held_.now(); }
  [[nodiscard]] uint64_t peak_bytes() const { return peak_bytes_; }
  [[nodiscard]] double allocations() const { return counts_[0]; }

  [[nodiscard]] Usage usage(PeakSerial peak) const {
    const uint64_t live_bytes = held_.now() + abandoned_bytes_;
    return {.allocations = whole_count(allocations()),
            .frees = whole_count(frees()),
            .allocated_bytes = allocated_bytes_,
            .freed_bytes = opening_bytes_ + allocated_bytes_ - live_bytes,
            .peak_bytes = peak_bytes_,
            .bytes_at_peak = held_.at(peak),
            .live_bytes = live_bytes,
            .live_blocks = whole_count(opening_blocks_ + allocations() - frees()),
            .growth_bytes = static_cast<int64_t>(live_bytes) - static_cast<int64_t>(opening_bytes_),
            .temporary = temporary_,
            .start_bytes = opening_held_bytes_};
  }

 private:
  [[nodiscard]] double frees() const { return counts_[1]; }

  HeldBytes held_;
  std::array<double, 2>
      counts_{};  // Sampled blocks count for fractions. Whole numbers stay exact up to 2^53.
  uint64_t peak_bytes_ = 0;
  uint64_t allocated_bytes_ = 0;
  uint64_t temporary_ = 0;
  uint64_t abandoned_bytes_ = 0;
  uint64_t opening_bytes_ = 0;
  uint64_t opening_held_bytes_ = 0;
  double opening_blocks_ = 0;
};

}  // namespace memlog
