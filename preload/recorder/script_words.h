// The word that stands for a Python frame in a stack. It is a hash of the function, file and line, so code
// that is compiled again and again makes no new stacks.
#pragma once

#include <cstdint>

#include "log/writer.h"
#include "python/source.h"
#include "recorder/hash_cache.h"

namespace memlog {

/// A thread's Python frames, valid while it runs no Python.
struct ScriptThread {
  const python::Interpreter& python;
  uintptr_t state;
  bool may_dangle;  ///< Its frames may be in the middle of a change, so nothing learnt earlier is relied on.

  [[nodiscard]] python::Objects objects() const {
    return python::Objects(may_dangle ? nullptr : python.pages);
  }

  /// Tells a place in one code object from all others, present and past.
  [[nodiscard]] uint64_t key_of(const python::Frame& frame) const {
    const uint64_t code = frame.code + (uint64_t{python.deaths->before(frame.code)} << 44);
    return code * 0xc2b2'ae3d'27d4'eb4fULL + frame.instruction;
  }
};

class ScriptWords {
 public:
  // For frames that have no word.
  static constexpr uint64_t hidden = 1;
  static constexpr uint64_t unreadable = 2;

  explicit ScriptWords(log::Writer& writer) : writer_(writer) {}

  /// Logs a word that is new to the stream.
  uint64_t word_for(const ScriptThread& thread, const python::Frame& frame) {
    const uint64_t key = mixed(0, thread.key_of(frame));
    const uint64_t known = words_.find(key);
    return known != 0 ? known : learn(thread, frame, key);
  }

  void release_caches() {
    words_.shrink();
    logged_.shrink();
  }

 private:
  uint64_t learn(const ScriptThread& thread, const python::Frame& frame, uint64_t key);

  HashCache words_{1 << 20};  ///< By a frame's key.
  HashCache logged_{1 << 20};
  log::Writer& writer_;
  python::SourceReader source_;
};

}  // namespace memlog
