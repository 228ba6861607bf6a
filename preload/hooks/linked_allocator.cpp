#include "hooks/linked_allocator.h"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <bit>

#include "hooks/entries/areas.h"
#include "hooks/entries/requests.h"
#include "hooks/next.h"
#include "log/log_file.h"
#include "os/module_file.h"
#include "os/module_image.h"
#include "os/symbol_table.h"
#include "os/text.h"
#include "recorder/process.h"

namespace memlog {
namespace {

using patching::Sign;

constexpr size_t size_of(const Sign& sign) { return sign.text.size(); }

constexpr Sign functions[] = {
    {"je_malloc", "jemalloc"},         {"je_mallocx", "jemalloc"},        {"_rjem_malloc", "jemalloc"},
    {"_rjem_mallocx", "jemalloc"},     {"mallocx", "jemalloc"},           {"mi_malloc", "mimalloc"},
    {"mi_malloc_aligned", "mimalloc"}, {"mi_heap_malloc", "mimalloc"},    {"tc_malloc", "tcmalloc"},
    {"scalable_malloc", "tbbmalloc"},  {"rpmalloc", "rpmalloc"},          {"sn_malloc", "snmalloc"},
    {"sn_rust_alloc", "snmalloc"},     {"malloc", "a malloc of its own"},
};

constexpr size_t longest_name_bytes = 24;
static_assert(std::ranges::max(functions, {}, size_of).text.size() <= longest_name_bytes);

constexpr const auto& messages = patching::allocator_messages;

/// The modules that have been searched. If it is full, a module is searched again, which is only slower.
std::atomic<const link_map*> searched[64];

bool is_first_search(const link_map* module) {
  for (std::atomic<const link_map*>& entry : searched) {
    const link_map* held = nullptr;
    if (entry.compare_exchange_strong(held, module, std::memory_order_relaxed)) return true;
    if (held == module) return false;
  }
  return true;
}

std::string_view allocator_by_symbols(const os::ModuleFile& file) {
  std::string_view allocator;
  file.for_each_function([&](const char* symbol) {
    const std::string_view name = os::bounded(symbol, longest_name_bytes + 1);
    for (const Sign& sign : functions) {
      if (allocator.empty() && name == sign.text) allocator = sign.allocator;
    }
    // jemalloc can be built with any prefix.
    if (allocator.empty() && name.ends_with("_mallocx")) allocator = "jemalloc";
  });
  return allocator;
}

/// Finds any of the messages in one pass, by reading a word every so many bytes: wherever a message lies, one
/// of those words is within it. memmem, once for each, took three times as long over Node's constants.
class MessageSearch {
 public:
  consteval MessageSearch() {
    for (const Sign& sign : messages) {
      for (size_t at = 0; at < stride_bytes; ++at) may_be_within_[hash_of_word(&sign.text[at])] = true;
    }
  }

  [[nodiscard]] std::string_view allocator_in(std::string_view bytes) const {
    for (size_t at = 0; at + sizeof(Word) <= bytes.size(); at += stride_bytes) {
      if (!may_be_within_[hash_of_word(&bytes[at])]) [[likely]]
        continue;
      for (size_t back = 0; back < stride_bytes && back <= at; ++back) {
        const std::string_view rest(&bytes[at - back], bytes.size() - (at - back));
        for (const Sign& sign : messages) {
          if (rest.starts_with(sign.text)) return sign.allocator;
        }
      }
    }
    return {};
  }

 private:
  using Word = std::array<char, 8>;
  static constexpr size_t stride_bytes =
      std::ranges::min(messages, {}, size_of).text.size() - sizeof(Word) + 1;
  static constexpr unsigned hash_bits = 14;

  static constexpr size_t hash_of_word(const char* at) {
    const Word word{at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]};
    return std::bit_cast<uint64_t>(word) * 0x9e37'79b9'7f4a'7c15ULL >> (64 - hash_bits);
  }

  bool may_be_within_[size_t{1} << hash_bits] = {};
};

std::string_view allocator_by_messages(const os::ModuleFile& file) {
  static constexpr MessageSearch search;
  std::string_view allocator;
  file.for_each_part_of_constants([&](std::string_view part) {
    if (allocator.empty()) allocator = search.allocator_in(part);
  });
  return allocator;
}

/// A build starts the same compiler thousands of times, and only the first need pay for the search.
template <auto Search>
std::string_view search_once_a_run(const link_map& module, uint32_t salt) {
  const os::ModuleFile file(module);
  if (file.identity() == 0) return {};
  const uint32_t key = file.identity() ^ salt;
  auto& keys = log::file.board().searched_files;
  const auto noted = log::shared(keys[key % std::size(keys)]);
  if (noted.load(std::memory_order_relaxed) == key) return {};
  const std::string_view allocator = Search(file);
  if (allocator.empty()) noted.store(key, std::memory_order_relaxed);
  return allocator;
}

std::string_view search_symbols(const link_map& module) {
  return search_once_a_run<allocator_by_symbols>(module, 0);
}

std::string_view search_messages(const link_map& module) {
  return search_once_a_run<allocator_by_messages>(module, 1);
}

bool imports_any(const link_map& module, std::initializer_list<std::string_view> names) {
  bool is_found = false;
  os::ModuleImage(module, {}).for_each_reference([&](const os::ModuleImage::Reference& reference) {
    for (const std::string_view name : names)
      is_found = is_found || (*reference.name == name.front() && reference.name == name);
  });
  return is_found;
}

/// Each allocator that has a message gives pages back, and has a cache for each thread. A small module is
/// searched regardless, as that is cheap.
bool is_worth_reading(const link_map& module, size_t size_bytes) {
  constexpr size_t small_bytes = 4 << 20;
  return size_bytes < small_bytes ||
         (imports_any(module, {"madvise", "posix_madvise"}) && imports_any(module, {"pthread_key_create"}));
}

/// CPython carries mimalloc, and uses it only on request.
bool is_searched_at_start(const link_map& module) {
  return &module == os::first_module() && os::SymbolTable(module).find("Py_Initialize") == nullptr;
}

/// A stripped one may still export its functions.
std::string_view search_all_symbols(const link_map& module) {
  std::string_view allocator = search_symbols(module);
  const os::SymbolTable exported(module);
  for (const Sign& sign : functions) {
    if (allocator.empty() && exported.find(sign.text) != nullptr) allocator = sign.allocator;
  }
  return allocator;
}

bool was_patched(const link_map& module) {
  return area_of(reinterpret_cast<uintptr_t>(module.l_ld)) != nullptr;
}

void patch_if_found(const link_map& module, std::string_view allocator, InUse in_use) {
  if (allocator.empty()) return;
  const bool is_executable = &module == os::first_module();
  const std::string_view name = is_executable ? "the executable" : os::file_name_of(module.l_name);
  const patching::Answer answer = patch_or_report(module, in_use, {name, " has ", allocator, " linked in"});
  if (is_executable && answer.allocator[0] != '\0') record_linked_allocator(answer.allocator);
}

}  // namespace

bool can_have_own_heap(const link_map& module, uintptr_t end) {
  // Variables lie after the dynamic section.
  constexpr size_t least_arena_bytes = 128 << 10;
  return end - reinterpret_cast<uintptr_t>(module.l_ld) >= least_arena_bytes ||
         imports_any(module, {"mmap", "mmap64", "sbrk", "__sbrk", "brk", "syscall"});
}

void search_executable_for_allocator() {
  const link_map& module = *os::first_module();
  // The executable's segments may have gaps, and the loader then gives only the one that holds an address.
  uintptr_t end = 0;
  os::for_each_module([&](const os::ModuleImage& image) {
    if (&image.module() == &module) end = image.range().start + image.range().size_bytes;
  });
  if (was_patched(module) || !is_searched_at_start(module) || !can_have_own_heap(module, end)) return;
  const std::string_view allocator = search_all_symbols(module);
  if (!allocator.empty()) is_first_search(&module);
  patch_if_found(module, allocator, InUse::maybe);
}

void search_library_for_allocator(const os::ModuleImage& image, InUse in_use) {
  const link_map& module = image.module();
  if (&module == os::c_library() || &module == os::own_module() || was_patched(module) ||
      !can_have_own_heap(module, image.range().start + image.range().size_bytes) ||
      os::SymbolTable(module).find("Py_Initialize") != nullptr)
    return;
  // Without the exported hooks, a library that exports an allocator needs patches too.
  patch_if_found(module, process.is_attached ? search_all_symbols(module) : search_symbols(module), in_use);
}

void search_module_for_allocator(uintptr_t pc) {
  dl_find_object found;
  if (!next_functions.sees_heap || _dl_find_object(reinterpret_cast<void*>(pc), &found) != 0) return;
  const link_map& module = *found.dlfo_link_map;
  if (&module == os::own_module() || was_patched(module) || !is_first_search(&module)) return;
  const auto size_bytes =
      static_cast<size_t>(static_cast<char*>(found.dlfo_map_end) - static_cast<char*>(found.dlfo_map_start));
  const std::string_view allocator = is_worth_reading(module, size_bytes) ? search_messages(module) : "";
  patch_if_found(module,
                 allocator.empty() && !is_searched_at_start(module) ? search_symbols(module) : allocator,
                 InUse::maybe);
}

void forget_searched_modules() {
  for (std::atomic<const link_map*>& entry : searched) {
    if (entry.load(std::memory_order_relaxed) != os::first_module())
      entry.store(nullptr, std::memory_order_relaxed);
  }
}

}  // namespace memlog
