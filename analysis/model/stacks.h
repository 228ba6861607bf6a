// A stack's frames. Following StackNode::caller by hand would miss that a stack may be cut or folded.
#pragma once

#include <iterator>

#include "model/catalog.h"

namespace memlog {

/// The locations of a stack, innermost first. A folded stack gives those of one of the stacks that it stands
/// for, so only each location's first place means anything.
class StackLocations {
 public:
  StackLocations(const Catalog& catalog, StackId stack)
      : catalog_(&catalog), stack_(stack), left_(frames_kept_by(catalog.stacks[stack])) {}

  static size_t frames_kept_by(const StackNode& node) {
    return node.kept_frames != 0 ? node.kept_frames : SIZE_MAX;
  }

  [[nodiscard]] StackLocations begin() const { return *this; }
  [[nodiscard]] static std::default_sentinel_t end() { return {}; }

  [[nodiscard]] StackId node() const { return stack_; }
  [[nodiscard]] size_t most_frames() const { return left_; }

  LocationId operator*() const { return catalog_->stacks[stack_].location; }
  void operator++() {
    stack_ = catalog_->stacks[stack_].caller;
    --left_;
  }
  bool operator==(std::default_sentinel_t /*end*/) const { return stack_ == StackId::empty || left_ == 0; }

 private:
  const Catalog* catalog_;
  StackId stack_;
  size_t left_;
};

/// Tells a location's first place in a stack from its repeats, at no cost for starting another stack.
class Repeats {
 public:
  void start_stack() { turn_ += 2; }

  /// Whether this stack has met the location before.
  bool meet(LocationId location) {
    if (index_of(location) >= marks_.size()) marks_.resize(2 * index_of(location) + 1);
    uint64_t& mark = marks_[index_of(location)];
    const bool is_repeat = mark >= turn_;
    mark = turn_ + (is_repeat ? 1 : 0);
    return is_repeat;
  }

  [[nodiscard]] bool has_met(LocationId location) const {
    return index_of(location) < marks_.size() && marks_[index_of(location)] >= turn_;
  }
  /// Of a location that has been met.
  [[nodiscard]] bool has_repeated(LocationId location) const { return marks_[index_of(location)] > turn_; }

 private:
  uint64_t turn_ = 2;
  std::vector<uint64_t> marks_;
};

/// What a report shows of a stack.
class ShownFrames {
 public:
  struct Entry {
    LocationId location;
    bool folded;
  };

  /// Innermost first, and valid until the next call.
  const std::vector<Entry>& of(const Catalog& catalog, StackId stack) {
    const bool folded = catalog.stacks[stack].folded;
    repeats_.start_stack();
    entries_.clear();
    for (const LocationId location : StackLocations(catalog, stack)) {
      if (!folded || !repeats_.meet(location)) entries_.push_back({location, false});
    }
    for (Entry& entry : entries_) entry.folded = folded && repeats_.has_repeated(entry.location);
    return entries_;
  }

 private:
  Repeats repeats_;
  std::vector<Entry> entries_;
};

}  // namespace memlog
