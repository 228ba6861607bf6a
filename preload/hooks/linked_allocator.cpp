#include "hooks/linked_allocator.h"

#include <dlfcn.h>

#include <atomic>
#include <cstring>

#include "hooks/next.h"
#include "os/module_file.h"
#include "os/symbol_table.h"
#include "os/text.h"
#include "recorder/blind_spots.h"

namespace memlog {
namespace {

struct Sign {
  std::string_view text;
  std::string_view allocator;
};

constexpr Sign functions[] = {
    {"je_malloc", "jemalloc"},         {"je_mallocx", "jemalloc"},        {"_rjem_malloc", "jemalloc"},
    {"_rjem_mallocx", "jemalloc"},     {"mallocx", "jemalloc"},           {"mi_malloc", "mimalloc"},
    {"mi_malloc_aligned", "mimalloc"}, {"mi_heap_malloc", "mimalloc"},    {"tc_malloc", "tcmalloc"},
    {"scalable_malloc", "tbbmalloc"},  {"rpmalloc", "rpmalloc"},          {"sn_malloc", "snmalloc"},
    {"sn_rust_alloc", "snmalloc"},     {"malloc", "a malloc of its own"},
};

constexpr size_t longest_name_bytes =
    std::ranges::max(functions, {}, [](const Sign& sign) { return sign.text.size(); }).text.size();

/// In every build, whatever its prefix.
constexpr Sign messages[] = {
    {"<jemalloc>: Malformed conf string", "jemalloc"},
    {"mimalloc: warning: ", "mimalloc"},
    {"TCMALLOC_TRANSFER_NUM_OBJ", "tcmalloc"},
};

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
  });
  return allocator;
}

std::string_view allocator_by_messages(const os::ModuleFile& file) {
  std::string_view allocator;
  file.for_each_part_of_constants([&](std::string_view part) {
    for (const Sign& sign : messages) {
      if (allocator.empty() &&
          memmem(part.data(), part.size(), sign.text.data(), sign.text.size()) != nullptr)
        allocator = sign.allocator;
    }
  });
  return allocator;
}

void record_if_found(const link_map& module, std::string_view allocator) {
  if (allocator.empty()) return;
  const std::string_view name = *module.l_name != '\0' ? os::file_name_of(module.l_name) : "the executable";
  record_blind_spot({name, " has ", allocator, " linked in"});
}

}  // namespace

void search_executable_for_allocator() {
  // CPython carries mimalloc, and uses it only on request.
  if (is_defined("Py_Initialize")) return;
  const link_map& module = *os::first_module();
  std::string_view allocator = allocator_by_symbols(os::ModuleFile(module));
  // A stripped one may still export them.
  const os::SymbolTable exported(module);
  for (const Sign& sign : functions) {
    if (allocator.empty() && exported.find(sign.text) != nullptr) allocator = sign.allocator;
  }
  if (!allocator.empty()) is_first_search(&module);
  record_if_found(module, allocator);
}

void search_module_for_allocator(uintptr_t pc) {
  dl_find_object found;
  if (!next_functions.sees_heap || _dl_find_object(reinterpret_cast<void*>(pc), &found) != 0) return;
  const link_map& module = *found.dlfo_link_map;
  if (&module == os::own_module() || !is_first_search(&module)) return;
  const os::ModuleFile file(module);
  const std::string_view allocator = allocator_by_messages(file);
  record_if_found(module, allocator.empty() ? allocator_by_symbols(file) : allocator);
}

void forget_searched_modules() {
  for (std::atomic<const link_map*>& entry : searched) {
    if (entry.load(std::memory_order_relaxed) != os::first_module())
      entry.store(nullptr, std::memory_order_relaxed);
  }
}

}  // namespace memlog
