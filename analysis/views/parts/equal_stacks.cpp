#include "views/parts/equal_stacks.h"

#include <bit>

namespace memlog {

StackId EqualStacks::first_like(StackId stack) {
  while (firsts_.size() <= index_of(stack)) {
    const auto next = static_cast<StackId>(firsts_.size());
    const StackNode& node = catalog_.stacks[next];
    const bool shows_all = node.kept_frames == 0 && !node.folded;
    firsts_.push_back(shows_all ? next : by_digest_.try_emplace(digest_of(next), next).first->second);
  }
  return firsts_[index_of(stack)];
}

EqualStacks::Digest EqualStacks::digest_of(StackId stack) {
  Digest digest{1, 0};
  for (const ShownFrames::Entry& frame : shown_.of(catalog_, stack)) {
    const uint64_t word = 2 * index_of(frame.location) + (frame.folded ? 1 : 0);
    digest.first = std::rotl((digest.first ^ word) * 0x9e37'79b9'7f4a'7c15ULL, 31);
    digest.second = std::rotl((digest.second + word + 1) * 0xc2b2'ae3d'27d4'eb4fULL, 27);
  }
  return digest;
}

}  // namespace memlog
