// Puts a thread's Python frames among its native ones. One native stack serves many of Python's, so the
// stack's id is remembered by the native stack's id and a hash of the Python frames.
#pragma once

#include "log/writer.h"
#include "python/source.h"
#include "recorder/hash_cache.h"
#include "unwind/walker.h"

namespace memlog {

class ScriptStacks {
 public:
  /// A thread's Python frames, valid while it runs no Python.
  struct Thread {
    const python::Interpreter& python;
    python::Objects objects;
    uintptr_t state;
  };

  /// Null if there is no memory.
  static ScriptStacks* create(log::Writer& writer, uint32_t depth);

  /// Of the frames that count. 0 if there are none.
  [[nodiscard, gnu::always_inline]] uint64_t exact_hash(const Thread& thread) const {
    uint64_t hash = 0;
    python::for_each_frame(
        thread.python.layout, thread.objects, thread.state, depth_,
        [&](const python::Frame& frame) __attribute__((always_inline)) {
          hash = mixed(hash, key_of(thread.python, frame));
          return true;
        },
        [&](uintptr_t /*call*/) __attribute__((always_inline)) { hash = std::rotl(hash, 1); });
    return hash;
  }
  /// The same for all the stacks that fold alike: a recursive function has a new stack at every turn.
  uint64_t folded_hash(const Thread& thread);

  static uint64_t mixed(uint64_t hash, uint64_t word) {
    const auto product = static_cast<unsigned __int128>(hash ^ word) * 0x9e37'79b9'7f4a'7c15ULL;
    return static_cast<uint64_t>(product >> 64) ^ static_cast<uint64_t>(product);
  }

  /// From a hash to the id of the whole stack.
  HashCache& stacks() { return stacks_; }

  /// For the walk that merged() is given to fill.
  uintptr_t* stack_pointers() { return stack_pointers_; }
  /// Logs the frames that are new to the stream. Valid until the next call.
  unwind::Frames merged(unwind::Frames native, const Thread& thread);

  void release_caches();

 private:
  ScriptStacks(log::Writer& writer, uint32_t depth, uintptr_t* storage)
      : depth_(depth),
        writer_(writer),
        stack_pointers_(storage),
        merged_(storage + depth),
        pending_(merged_ + depth) {}

  /// Tells a place in one code object from all others, present and past.
  static uint64_t key_of(const python::Interpreter& python, const python::Frame& frame) {
    return (frame.code + (uint64_t{python.life_of(frame.code)} << 44)) * 0xc2b2'ae3d'27d4'eb4fULL +
           frame.instruction;
  }
  uint64_t word_for(const Thread& thread, const python::Frame& frame);

  struct Met {
    uint64_t key;
    uint64_t turn;  ///< Plus one once it has repeated.
  };

  uint32_t depth_;
  HashCache stacks_{4 << 20};
  HashCache words_{1 << 20};   ///< From a frame's key to its word in a stack.
  HashCache logged_{1 << 20};  ///< The words that the stream has defined.
  log::Writer& writer_;
  uintptr_t* stack_pointers_;
  uintptr_t* merged_;
  uintptr_t* pending_;  ///< The frames of one call of the interpreter, until it is known where that is.
  uint64_t turn_ = 0;
  Met met_[256] = {};
  python::SourceReader source_;
};

}  // namespace memlog
