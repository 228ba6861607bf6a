// Puts a thread's Python frames among its native ones. One native stack serves many of Python's, so the
// stack's id is remembered by the native stack's id and a hash of the Python frames.
#pragma once

#include "log/writer.h"
#include "recorder/hash_cache.h"
#include "recorder/script_path.h"
#include "unwind/walker.h"

namespace memlog {

class ScriptStacks {
 public:
  /// Null if there is no memory.
  static ScriptStacks* create(log::Writer& writer, uint32_t depth);

  ScriptPath& path() { return path_; }
  /// From a hash to the id of the whole stack.
  HashCache& stacks() { return stacks_; }

  /// For the walk that merged() is given to fill.
  uintptr_t* stack_pointers() { return stack_pointers_; }
  /// Logs the frames that are new to the stream. Valid until the next call.
  unwind::Frames merged(unwind::Frames native, const ScriptThread& thread);

  void release_caches();

 private:
  ScriptStacks(log::Writer& writer, uint32_t depth, uintptr_t* storage)
      : depth_(depth),
        words_(writer),
        path_(storage + 3 * size_t{depth}, depth, words_),
        stack_pointers_(storage),
        merged_(storage + depth),
        pending_(merged_ + depth) {}

  uint32_t depth_;
  ScriptWords words_;
  ScriptPath path_;
  HashCache stacks_{4 << 20};
  uintptr_t* stack_pointers_;
  uintptr_t* merged_;
  uintptr_t* pending_;  ///< The frames of one call of the interpreter, until it is known where that is.
};

}  // namespace memlog
