// Hooks on functions that a process may lack, such as mi_malloc, free_sized and pidfd_spawn.
//
// If the tracer exported them, a program that probes for one, by dlsym or by a weak reference, would find it
// where there is none. Instead, when a module defines one, its entry in the module's symbol table is pointed
// at the hook, and so are the references that the loader has already bound. No code is changed.
#pragma once

#include <span>

#include "os/module_image.h"

namespace memlog {

/// Every such function takes at most six integers or pointers, all in registers, so one type does for all.
using Word = uintptr_t;
using AnyFunction = Word(Word, Word, Word, Word, Word, Word);

struct OptionalHook {
  const char* name;
  AnyFunction* hook;
  AnyFunction* real = nullptr;  ///< Set before any call can reach the hook.
};

/// Each is defined beside its hooks.
std::span<OptionalHook> allocator_hooks();
std::span<OptionalHook> process_hooks();

enum class Loaded : uint8_t { with_program, later };

/// A module that is loaded later must not have been relocated yet.
void install_optional_hooks(const os::ModuleImage& image, Loaded loaded);

inline constexpr std::string_view standard_heap_functions[] = {"malloc",   "free",           "calloc",
                                                               "realloc",  "posix_memalign", "aligned_alloc",
                                                               "memalign", "valloc",         "pvalloc"};

/// For a program that is opening the allocator's own library, in which dlsym would find the real functions,
/// as it does for Python's ctypes. From now on it finds the hooks, and so would find_next_functions.
void redirect_standard_functions();

/// Lets go of what was in modules that are gone.
void forget_unloaded_hooks();

/// Whether `pc` is in a module with hooked allocation functions, whose calls to each other must not count.
bool is_in_allocator(uintptr_t pc);

/// Whether the code at `pc` is an allocator's, so that what it maps is already counted as heap.
bool maps_for_heap(uintptr_t pc);

}  // namespace memlog
