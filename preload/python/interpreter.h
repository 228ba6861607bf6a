// The process's CPython, which is looked for in each module as stacks first pass through it.
#pragma once

#include <atomic>
#include <cstdint>

#include "os/loaded_modules.h"
#include "os/text.h"
#include "python/layout.h"
#include "python/objects.h"

namespace memlog::python {

struct Interpreter {
  /// Differs between code objects that have had the same address.
  [[nodiscard]] uint32_t life_of(uintptr_t code) const {
    return deaths_at(code).load(std::memory_order_relaxed);
  }
  /// The allocator orders a code object's death before the birth of the next at its address.
  [[nodiscard]] std::atomic<uint32_t>& deaths_at(uintptr_t code) const {
    return deaths[code * 0x9e37'79b9'7f4a'7c15ULL >> (64 - death_bits)];
  }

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

  static constexpr unsigned death_bits = 13;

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
  std::atomic<uint32_t>* deaths = nullptr;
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

/// After a module has been unloaded.
void forget_unloaded_interpreter();

/// Before the program takes pages away.
inline void forget_pages(const void* start, size_t size_bytes) {
  if (const Interpreter* python = interpreter())
    python->pages->remove(reinterpret_cast<uintptr_t>(start), size_bytes);
}

}  // namespace memlog::python
