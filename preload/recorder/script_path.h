// Hashes a thread's Python frames. A deep stack differs from the last in only a few inner frames, so it is
// walked until a frame is as it was, and the rest are only compared: those loads are independent.
#pragma once

#include <cstdint>

#include "python/frames.h"
#include "recorder/script_words.h"

namespace memlog {

class ScriptPath {
 public:
  /// `storage` has room for storage_words(depth).
  ScriptPath(uintptr_t* storage, uint32_t depth, ScriptWords& words)
      : words_(words),
        depth_(depth),
        kept_(reinterpret_cast<Kept*>(storage)),
        inner_(reinterpret_cast<python::Frame*>(kept_ + 1 + 2 * size_t{depth})) {}
  static size_t storage_words(uint32_t depth) {
    return ((1 + 2 * size_t{depth}) * sizeof(Kept) + most_steps(depth) * sizeof(python::Frame)) /
           sizeof(uintptr_t);
  }

  /// Covers at least the innermost `depth` frames, and is 0 if there are none. If `folds`, it may be the same
  /// for all the stacks that fold alike: a recursive function has a new stack at every turn.
  [[gnu::always_inline]] uint64_t hash_of(const ScriptThread& thread, bool folds) {
    if (is_deep_ && !thread.may_dangle) return resumed_hash(thread, folds);
    uint64_t hash = 0;
    uint32_t count = 0;
    for (python::FrameCursor cursor(thread.python.layout, thread.objects(), thread.state);
         !cursor.is_at_end() && count < depth_; cursor.next(), ++count)
      hash = mixed(hash, thread.key_of(cursor.frame()));
    is_deep_ = count > most_shallow_frames;
    return hash;
  }

  /// After a folded hash, how many frames it covered.
  [[nodiscard]] uint32_t size() const { return count_; }

  void release_caches() { folds_.shrink(); }

 private:
  struct Kept {
    python::Frame frame;
    uint64_t word;
    uint64_t hash;  ///< Of its word and those outside it.
  };
  struct Met {
    uint64_t key;
    uint64_t turn;  ///< Plus one once it has repeated.
  };
  static constexpr uint32_t most_shallow_frames = 8;
  static constexpr uint32_t most_steps(uint32_t depth) { return depth + depth / 2; }

  uint64_t resumed_hash(const ScriptThread& thread, bool folds);
  [[nodiscard]] uint32_t first_changed(const python::Layout::Frame& fields, uint32_t place,
                                       uint32_t last) const;
  void append(const ScriptThread& thread, uint32_t inner_count, bool folds);
  uint64_t folded_hash();
  uint16_t& place_of(uintptr_t address) { return places_[address * 0x9e37'79b9'7f4a'7c15ULL >> 55]; }

  ScriptWords& words_;
  uint32_t depth_;
  bool is_deep_ = false;
  bool is_whole_ = false;  ///< The outermost frame that is kept has no caller.
  bool is_folded_ = false;
  uint32_t count_ = 0;
  uint64_t deaths_ = 0;        ///< Of all code objects, when the frames were kept.
  Kept* kept_;                 ///< Places count from 1 at the outermost frame. The one before is all zero.
  python::Frame* inner_;       ///< Innermost first.
  HashCache folds_{1 << 20};   ///< From a folded hash and one more frame to the next folded hash.
  uint16_t places_[512] = {};  ///< By a hash of the address: where a frame may be kept.
  uint64_t turn_ = 0;
  Met met_[256] = {};
};

}  // namespace memlog
