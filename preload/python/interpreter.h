// The process's CPython, which is looked for in each module as stacks first pass through it.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/loaded_modules.h"
#include "os/text.h"
#include "python/layout.h"
#include "python/objects.h"

namespace memlog::python {

/// Counts the code objects that have died at each address, or at another that shares its counter. The
/// allocator orders one's death before the birth of the next.
class Deaths {
 public:
  [[nodiscard]] uint32_t before(uintptr_t code) const {
    return counts_[index_of(code)].load(std::memory_order_relaxed);
  }
  [[nodiscard]] uint64_t total() const { return total_.load(std::memory_order_relaxed); }
  void add(uintptr_t code) {
    counts_[index_of(code)].fetch_add(1, std::memory_order_relaxed);
    total_.fetch_add(1, std::memory_order_relaxed);
  }
  void add_everywhere() {
    for (std::atomic<uint32_t>& count : counts_) count.fetch_add(1, std::memory_order_relaxed);
    total_.fetch_add(1, std::memory_order_relaxed);
  }

 private:
  static constexpr size_t counter_count = 8192;
  static size_t index_of(uintptr_t code) { return code / 128 % counter_count; }

  std::atomic<uint32_t> counts_[counter_count];
  std::atomic<uint64_t> total_;
};

struct Interpreter {
  /// Once finalization has begun, a thread's state may be freed under it.
  [[nodiscard]] bool is_finalizing() const { return __atomic_load_n(finalizing, __ATOMIC_RELAXED) != 0; }

  /// The calling thread's, whether or not it holds the GIL, or 0. The module must still be loaded.
  [[nodiscard]] uintptr_t thread_state() const {
    const auto own = reinterpret_cast<uintptr_t>(own_state());
    return running_state != nullptr ? state_in_use(own) : own;
  }

  [[nodiscard]] bool is_loaded() const {
    return os::module_range_at(reinterpret_cast<void*>(own_state)).start == module.start;
  }

  Layout layout;
  os::AddressRange module;
  /// If it isn't empty, thread_state() may itself allocate from here, and must not be called for that.
  os::AddressRange loader;
  void* (*own_state)() = nullptr;
  void* (*running_state)() = nullptr;  ///< Null where own_state() is always right.
  void* (*newest_interpreter)() = nullptr;
  void* (*main_interpreter)() = nullptr;
  const uintptr_t* finalizing = nullptr;
  uintptr_t code_type = 0;
  void (*free_code)(void*) = nullptr;
  Deaths* deaths = nullptr;
  KnownPages* pages = nullptr;

 private:
  [[nodiscard]] uintptr_t state_in_use(uintptr_t own) const;
};

/// Null until one is found. Its release store pairs with the acquire of each use.
inline constinit std::atomic<const Interpreter*> found_interpreter;
inline const Interpreter* interpreter() { return found_interpreter.load(std::memory_order_acquire); }

using Problem = os::Text<159>;

/// Takes the interpreter in the module at `pc`, if it has one. False, once, if its frames can't be read.
bool look_for_interpreter(uintptr_t pc, Problem& problem);

/// Takes the tracer's hook out of the interpreter, around the call that makes it forget all. Other threads
/// must be stopped.
void release_interpreter(void (*reset_variables)());

/// After a module has been unloaded.
void forget_unloaded_interpreter();

/// Before the program takes pages away.
inline void forget_pages(const void* start, size_t size_bytes) {
  if (const Interpreter* python = interpreter())
    python->pages->remove(reinterpret_cast<uintptr_t>(start), size_bytes);
}

}  // namespace memlog::python
