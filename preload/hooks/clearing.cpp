#include "hooks/clearing.h"

#include <algorithm>
#include <atomic>

#include "hooks/next.h"
#include "log/log_file.h"

namespace memlog {
namespace {

constexpr size_t most_bytes = 4096;
constexpr uintptr_t granule_bytes = 4096;

struct Real {
  decltype(Next::malloc) malloc;
  decltype(Next::realloc) realloc;
  decltype(Next::posix_memalign) posix_memalign;
  decltype(Next::aligned_alloc) aligned_alloc;
  decltype(Next::memalign) memalign;
  size_t (*usable_size)(void*);  ///< Null if the allocator has none.
};
constinit Real real{};

/// A page that reads as zeros isn't written to, and so doesn't become resident if it wasn't.
[[gnu::always_inline]] inline void clear(uintptr_t start, uintptr_t end) {
  while (start < end) {
    const uintptr_t piece_end = std::min(end, (start | (granule_bytes - 1)) + 1);
    auto* word = reinterpret_cast<uint64_t*>(start);
    auto* const last = reinterpret_cast<uint64_t*>(piece_end) - 1;
    start = piece_end;
    while (word < last && (word[0] | word[1]) == 0) word += 2;
    if (word > last || (word == last && *word == 0)) continue;
    for (; word < last; word += 2) {
      word[0] = word[1] = 0;
      asm("" : "+r"(word));  // Or the loop becomes a call, which costs more than most blocks do.
    }
    *last = 0;
  }
}

/// Programs may use all that malloc_usable_size gives them, so reports look at all of it.
[[gnu::always_inline]] inline void* cleared(void* block, size_t size_bytes, size_t kept_bytes = 0) {
  if (block == nullptr || size_bytes - kept_bytes > most_bytes) return block;
  const size_t usable_bytes = real.usable_size != nullptr ? real.usable_size(block) : size_bytes;
  const auto start = reinterpret_cast<uintptr_t>(block);
  constexpr uintptr_t in_word = sizeof(uint64_t) - 1;
  clear((start + kept_bytes + in_word) & ~in_word,
        (start + std::min(usable_bytes, kept_bytes + 2 * most_bytes)) & ~in_word);
  return block;
}

void* clearing_malloc(size_t size_bytes) { return cleared(real.malloc(size_bytes), size_bytes); }

void* clearing_realloc(void* old_block, size_t size_bytes) {
  if (old_block != nullptr && real.usable_size == nullptr) return real.realloc(old_block, size_bytes);
  const size_t old_bytes = old_block != nullptr ? real.usable_size(old_block) : 0;
  void* block = real.realloc(old_block, size_bytes);
  return size_bytes > old_bytes ? cleared(block, size_bytes, old_bytes) : block;
}

int clearing_posix_memalign(void** block, size_t alignment, size_t size_bytes) {
  const int error = real.posix_memalign(block, alignment, size_bytes);
  if (error == 0) cleared(*block, size_bytes);
  return error;
}

void* clearing_aligned_alloc(size_t alignment, size_t size_bytes) {
  return cleared(real.aligned_alloc(alignment, size_bytes), size_bytes);
}

void* clearing_memalign(size_t alignment, size_t size_bytes) {
  return cleared(real.memalign(alignment, size_bytes), size_bytes);
}

/// The release pairs with nothing but the dependency of a hook's call on the pointer that it has loaded.
template <class Function>
void replace(Function*& next_function, Function* replacement) {
  std::atomic_ref(next_function).store(replacement, std::memory_order_release);
}

}  // namespace

void clear_new_block(void* block, size_t size_bytes) {
  const auto start = reinterpret_cast<uintptr_t>(block);
  if (block != nullptr && size_bytes <= most_bytes && start % sizeof(uint64_t) == 0)
    clear(start, start + size_bytes / sizeof(uint64_t) * sizeof(uint64_t));
}

void clear_new_blocks() {
  static std::atomic<bool> is_done;
  Next& next = next_functions;
  // A sample of the blocks says nothing of leaks anyway.
  if (!next.sees_heap || log::file.run().sample_bytes != 0 || is_done.exchange(true)) return;
  const os::Definition usable_size = os::find_definition("malloc_usable_size", next.allocator_module);
  real = {next.malloc, next.realloc, next.posix_memalign, next.aligned_alloc, next.memalign, nullptr};
  if (usable_size.module == next.allocator_module)
    real.usable_size = reinterpret_cast<size_t (*)(void*)>(usable_size.address);
  replace(next.malloc, clearing_malloc);
  replace(next.realloc, clearing_realloc);
  replace(next.posix_memalign, clearing_posix_memalign);
  replace(next.aligned_alloc, clearing_aligned_alloc);
  replace(next.memalign, clearing_memalign);
}

}  // namespace memlog
