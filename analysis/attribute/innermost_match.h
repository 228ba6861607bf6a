// The innermost frame of a stack that passes a test. Each node of the call tree is asked once, however many
// stacks go through it.
#pragma once

#include <optional>
#include <vector>

#include "model/stacks.h"

namespace memlog {

class InnermostMatch {
 public:
  /// `matches(location)` must be the same test in every call.
  template <class Matches>
  std::optional<LocationId> find(const Catalog& catalog, const StackLocations& frames, Matches matches) {
    StackId stack = frames.node();
    answers_.resize(catalog.stacks.size());
    passed_.clear();
    for (; stack != StackId::empty && answers_[index_of(stack)].distance == unasked;
         stack = catalog.stacks[stack].caller) {
      if (matches(catalog.stacks[stack].location)) {
        answers_[index_of(stack)] = {catalog.stacks[stack].location, 0};
        break;
      }
      passed_.push_back(stack);
    }
    Answer answer = stack != StackId::empty ? answers_[index_of(stack)] : Answer{{}, nowhere};
    for (; !passed_.empty(); passed_.pop_back()) {
      if (answer.distance != nowhere) ++answer.distance;
      answers_[index_of(passed_.back())] = answer;
    }
    if (answer.distance == nowhere || answer.distance >= frames.most_frames()) return std::nullopt;
    return answer.location;
  }

  template <class Matches>
  std::optional<LocationId> find(const Catalog& catalog, StackId stack, Matches matches) {
    return find(catalog, StackLocations(catalog, stack), matches);
  }

 private:
  static constexpr uint32_t unasked = UINT32_MAX;
  static constexpr uint32_t nowhere = UINT32_MAX - 1;
  struct Answer {
    LocationId location{};
    uint32_t distance = unasked;
  };

  std::vector<Answer> answers_;  ///< By node.
  std::vector<StackId> passed_;
};

}  // namespace memlog
