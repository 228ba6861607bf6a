// Every form of operator new and delete.
//
// The C++ runtime's forms call malloc, with a rounded size, and an allocator's own forms don't call it at
// all. So the hooks go straight to the allocator, and each block counts once, at the size asked for. Where
// the program has replaced a form, they only pass the call on, and the malloc beneath counts it.
#include <cstdlib>
#include <new>

#include "hooks/allocator.h"
#include "hooks/next.h"
#include "recorder/heap.h"

namespace memlog {
namespace {

// clang-format off
constexpr std::string_view symbols[] = {
    "_Znwm",  "_ZnwmRKSt9nothrow_t",  "_ZnwmSt11align_val_t",  "_ZnwmSt11align_val_tRKSt9nothrow_t",
    "_Znam",  "_ZnamRKSt9nothrow_t",  "_ZnamSt11align_val_t",  "_ZnamSt11align_val_tRKSt9nothrow_t",
    "_ZdlPv", "_ZdlPvRKSt9nothrow_t", "_ZdlPvSt11align_val_t", "_ZdlPvSt11align_val_tRKSt9nothrow_t",
    "_ZdaPv", "_ZdaPvRKSt9nothrow_t", "_ZdaPvSt11align_val_t", "_ZdaPvSt11align_val_tRKSt9nothrow_t",
    "_ZdlPvm", "_ZdlPvmSt11align_val_t", "_ZdaPvm", "_ZdaPvmSt11align_val_t"};
// clang-format on

constexpr std::string_view get_new_handler_symbol = "_ZSt15get_new_handlerv";
constexpr std::string_view throw_bad_alloc_symbol = "_ZSt17__throw_bad_allocv";

struct Form {
  size_t index = 0;
  consteval Form(const char* symbol) {
    while (symbols[index] != symbol) ++index;
  }
};

bool goes_direct[std::size(symbols)];
void* next_operators[std::size(symbols)];

bool is_direct(Form form) {
  if (goes_direct[form.index]) [[likely]]
    return true;
  next();
  return goes_direct[form.index];
}

/// A C program has no C++ runtime until it loads a plugin, and then the one near `caller_pc` is meant.
template <class Function>
Function* runtime_function(std::string_view symbol, uintptr_t caller_pc = 0) {
  const bool came_with_program = next_operators[0] != nullptr;
  return reinterpret_cast<Function*>(os::find_late_definition(symbol, came_with_program ? 0 : caller_pc));
}

template <class Result, class... Arguments>
Result pass_on(Form form, Arguments... arguments) {
  using Function = Result(Arguments...);
  auto* known = reinterpret_cast<Function*>(next_operators[form.index]);
  return (known != nullptr ? known : runtime_function<Function>(symbols[form.index]))(arguments...);
}

[[gnu::always_inline]] inline void* allocate(size_t size) {
  return next_functions.malloc(size != 0 ? size : 1);
}

void* allocate(size_t size, std::align_val_t alignment) {
  void* block = nullptr;
  const auto bytes = static_cast<size_t>(alignment);
  const int error =
      next().posix_memalign(&block, bytes < sizeof(void*) ? sizeof(void*) : bytes, size != 0 ? size : 1);
  return error == 0 ? block : nullptr;
}

std::new_handler current_new_handler(uintptr_t caller_pc) {
  auto* get = runtime_function<std::new_handler()>(get_new_handler_symbol, caller_pc);
  return get != nullptr ? get() : nullptr;
}

/// The handler may throw, allocate or free, so it runs with no stream held.
template <class... Alignment>
[[gnu::noinline]] void* retry_or_throw(uintptr_t caller_pc, size_t size, Alignment... alignment) {
  while (const std::new_handler handler = current_new_handler(caller_pc)) {
    handler();
    if (void* block = allocate(size, alignment...)) return block;
  }
  if (auto* throw_bad_alloc = runtime_function<void()>(throw_bad_alloc_symbol, caller_pc)) throw_bad_alloc();
  // A runtime that is linked into a plugin may lack that function, but its operator new throws too.
  if (auto* runtime_new = runtime_function<void*(size_t)>("_Znwm", caller_pc)) runtime_new(SIZE_MAX);
  std::abort();
}

template <class... Alignment>
[[gnu::always_inline]] inline void* new_block(Form form, unwind::Caller caller, size_t size,
                                              Alignment... alignment) {
  if (!is_direct(form)) [[unlikely]]
    return pass_on<void*>(form, size, alignment...);
  if constexpr (sizeof...(alignment) != 0) {
    return noting_allocation(size, caller, [=] {
      void* block = allocate(size, alignment...);
      return block != nullptr ? block : retry_or_throw(caller.pc(), size, alignment...);
    });
  }
  void* block = allocate(size);
  return note_allocation(block != nullptr ? block : retry_or_throw(caller.pc(), size), size, caller);
}

template <class... Alignment>
[[gnu::always_inline]] inline void* new_block_or_null(Form form, unwind::Caller caller,
                                                      const std::nothrow_t& tag, size_t size,
                                                      Alignment... alignment) {
  if (!is_direct(form)) [[unlikely]]
    return pass_on<void*>(form, size, alignment..., &tag);
  void* block = noting_allocation(size, caller, [=] { return allocate(size, alignment...); });
  if (block != nullptr || current_new_handler(caller.pc()) == nullptr) [[likely]]
    return block;
  // Only the next definition can catch what a new-handler throws. The C++ runtime's allocates through a hook.
  const auto retry = [&] { return pass_on<void*>(form, size, alignment..., &tag); };
  const bool is_allocators =
      next_functions.allocator_code.contains(reinterpret_cast<uintptr_t>(next_operators[form.index]));
  return is_allocators ? noting_allocation(size, caller, retry) : retry();
}

[[gnu::always_inline]] inline void free_block(void* block) {
  block = note_free(block);
  next_functions.free(block);
}

/// Out of line, so that the usual case saves no registers for it.
template <class... Rest>
[[gnu::noinline]] void delete_first_or_replaced(Form form, void* block, Rest... rest) {
  is_direct(form) ? free_block(block) : pass_on<void>(form, block, rest...);
}

template <class... Rest>
[[gnu::always_inline]] inline void delete_block(Form form, void* block, Rest... rest) {
  if (!goes_direct[form.index]) [[unlikely]]
    return delete_first_or_replaced(form, block, rest...);
  free_block(block);
}

bool is_cxx_runtime(const link_map* module) {
  return os::find_definition(get_new_handler_symbol, module).module == module ||
         os::find_definition(throw_bad_alloc_symbol, module).module == module;
}

}  // namespace

void find_next_operators() {
  bool is_any_replaced = false;
  for (size_t i = 0; i < std::size(symbols); ++i) {
    const os::Definition found = os::find_definition(symbols[i], os::own_module()->l_next);
    next_operators[i] = found.address;
    goes_direct[i] = found.module == next_functions.allocator_module;
    const bool is_standard = goes_direct[i] || found.module == nullptr || is_cxx_runtime(found.module);
    const bool is_ahead = os::find_definition(symbols[i], os::first_module()).module != os::own_module();
    is_any_replaced = is_any_replaced || is_ahead || !is_standard;
  }
  for (bool& direct : goes_direct) direct = next_functions.sees_heap && (direct || !is_any_replaced);
}

}  // namespace memlog

using memlog::delete_block;
using memlog::new_block;
using memlog::new_block_or_null;
using Align = std::align_val_t;
using NoThrow = const std::nothrow_t&;

// <new> declares them all with default visibility.
void* operator new(size_t size) { return new_block("_Znwm", MEMLOG_CALLER(), size); }
void* operator new[](size_t size) { return new_block("_Znam", MEMLOG_CALLER(), size); }
void* operator new(size_t size, Align a) {
  return new_block("_ZnwmSt11align_val_t", MEMLOG_CALLER(), size, a);
}
void* operator new[](size_t size, Align a) {
  return new_block("_ZnamSt11align_val_t", MEMLOG_CALLER(), size, a);
}
void* operator new(size_t size, NoThrow t) noexcept {
  return new_block_or_null("_ZnwmRKSt9nothrow_t", MEMLOG_CALLER(), t, size);
}
void* operator new[](size_t size, NoThrow t) noexcept {
  return new_block_or_null("_ZnamRKSt9nothrow_t", MEMLOG_CALLER(), t, size);
}
void* operator new(size_t size, Align a, NoThrow t) noexcept {
  return new_block_or_null("_ZnwmSt11align_val_tRKSt9nothrow_t", MEMLOG_CALLER(), t, size, a);
}
void* operator new[](size_t size, Align a, NoThrow t) noexcept {
  return new_block_or_null("_ZnamSt11align_val_tRKSt9nothrow_t", MEMLOG_CALLER(), t, size, a);
}

void operator delete(void* block) noexcept { delete_block("_ZdlPv", block); }
void operator delete[](void* block) noexcept { delete_block("_ZdaPv", block); }
void operator delete(void* block, size_t size) noexcept { delete_block("_ZdlPvm", block, size); }
void operator delete[](void* block, size_t size) noexcept { delete_block("_ZdaPvm", block, size); }
void operator delete(void* block, Align a) noexcept { delete_block("_ZdlPvSt11align_val_t", block, a); }
void operator delete[](void* block, Align a) noexcept { delete_block("_ZdaPvSt11align_val_t", block, a); }
void operator delete(void* block, size_t size, Align a) noexcept {
  delete_block("_ZdlPvmSt11align_val_t", block, size, a);
}
void operator delete[](void* block, size_t size, Align a) noexcept {
  delete_block("_ZdaPvmSt11align_val_t", block, size, a);
}
void operator delete(void* block, NoThrow t) noexcept { delete_block("_ZdlPvRKSt9nothrow_t", block, &t); }
void operator delete[](void* block, NoThrow t) noexcept { delete_block("_ZdaPvRKSt9nothrow_t", block, &t); }
void operator delete(void* block, Align a, NoThrow t) noexcept {
  delete_block("_ZdlPvSt11align_val_tRKSt9nothrow_t", block, a, &t);
}
void operator delete[](void* block, Align a, NoThrow t) noexcept {
  delete_block("_ZdaPvSt11align_val_tRKSt9nothrow_t", block, a, &t);
}
