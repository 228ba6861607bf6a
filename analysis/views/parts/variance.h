// How far sampling can have put one row's figures off.
#pragma once

#include <cmath>

#include "memlog/analysis/report.h"
#include "replay/past_fact.h"

namespace memlog {

/// Blocks are sampled independently, so each that was, with weight w, adds w(w - 1) times its square to an
/// unbiased estimate of the variance (Horvitz and Thompson's).
class Variance {
 public:
  /// `sets_peak`: the row has never held as much as it does with this block.
  void add(const Block& block, bool sets_peak) {
    allocations_ += of_count(block);
    allocated_ += of_bytes(block);
    live_ += of_bytes(block);
    held_ += of_bytes(block);
    if (sets_peak) peak_ = held_;
  }
  void apply(const BlockChange& change, bool sets_peak) {
    change.is_free() ? remove(change) : add(change, sets_peak);
  }
  void remove(const Block& block) {
    live_ -= of_bytes(block);
    held_ -= of_bytes(block);
  }
  void abandon(const Block& block) { held_ -= of_bytes(block); }
  /// `held_bytes` and `peak_bytes` are the row's before the fact.
  void take(const PastFact& fact, uint64_t held_bytes, uint64_t peak_bytes) {
    if (const auto* level = fact.as<past::Level>()) {
      held_ += level->added_variance;
      if (held_bytes + level->added_bytes > peak_bytes) peak_ = held_;
    } else if (const auto* churn = fact.as<past::Churn>()) {
      allocations_ += churn->count_variance;
      allocated_ += churn->bytes_variance;
    } else if (const auto* remnant = fact.as<past::Remnant>()) {
      const auto copies = static_cast<double>(remnant->copies);
      allocations_ += copies * of_count(fact.block);
      allocated_ += copies * of_bytes(fact.block);
      live_ += copies * of_bytes(fact.block);
    }
  }
  void open_window() {
    allocations_ = allocated_ = 0;
    peak_ = held_;
  }

  Variance& operator+=(const Variance& more) {
    allocations_ += more.allocations_;
    allocated_ += more.allocated_;
    live_ += more.live_;
    held_ += more.held_;
    peak_ += more.peak_;
    return *this;
  }

  Variance& operator*=(double copies) {
    for (double* sum : {&allocations_, &allocated_, &live_, &held_, &peak_}) *sum *= copies;
    return *this;
  }

  [[nodiscard]] SamplingError error() const {
    const auto root = [](double variance) { return std::sqrt(std::fmax(variance, 0)); };
    return {root(allocations_), root(allocated_), root(peak_), root(live_)};
  }

  // What one block adds.
  static double of_count(const Block& block) { return block.sampled ? block.count * (block.count - 1) : 0; }
  static double of_bytes(const Block& block) {
    const auto size = static_cast<double>(block.size_bytes);
    return of_count(block) * size * size;
  }

 private:
  double allocations_ = 0;
  double allocated_ = 0;
  double live_ = 0;
  double held_ = 0;
  double peak_ = 0;
};

}  // namespace memlog
