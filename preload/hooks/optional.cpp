#include "hooks/optional.h"

#include <algorithm>
#include <atomic>
#include <initializer_list>
#include <iterator>

#include "hooks/allocator.h"
#include "hooks/entries/areas.h"
#include "hooks/linked_allocator.h"
#include "hooks/next.h"
#include "os/symbol_table.h"
#include "os/text.h"
#include "recorder/blind_spots.h"

namespace memlog {
namespace {

using Hooks = std::span<OptionalHook>;
using Reference = os::ModuleImage::Reference;

struct HookedAllocator {
  os::AddressRange code;
  bool is_only_allocator;
  Loaded loaded;
};

/// Changed only under the loader's lock, while none of that module's code can run.
constinit HookedAllocator allocators[6] = {};

uintptr_t address_of(AnyFunction* function) { return reinterpret_cast<uintptr_t>(function); }

HookedAllocator* allocator_at(uintptr_t pc) {
  auto* found = std::ranges::find_if(allocators, [=](const auto& one) { return one.code.contains(pc); });
  return found != std::end(allocators) ? found : nullptr;
}

bool is_loaded(uintptr_t address) {
  return os::module_range_at(reinterpret_cast<void*>(address)).size_bytes != 0;
}

/// Stops at the first difference, as most names are long and few are wanted.
bool is_same(const char* a, const char* b) {
  while (*a == *b && *a != '\0') ++a, ++b;
  return *a == *b;
}

const OptionalHook* hook_named(Hooks hooks, const char* name) {
  const auto found = std::ranges::find_if(
      hooks, [=](const auto& hook) { return hook.real != nullptr && is_same(name, hook.name); });
  return found != hooks.end() ? &*found : nullptr;
}

std::string_view name_of(const os::ModuleImage& image) { return os::file_name_of(image.module().l_name); }

/// Makes the loader's lookups in `image` give the hooks from now on. False if one of them can't be.
bool redirect_definitions(const os::ModuleImage& image, Hooks hooks, Loaded loaded) {
  const link_map& module = image.module();
  const os::SymbolTable table(module);
  bool is_whole = true;
  for (OptionalHook& hook : hooks) {
    const os::SymbolTable::Symbol* symbol = table.find(hook.name);
    if (symbol == nullptr) continue;
    if (hook.real != nullptr) {
      // One that came with the program hides this one. Two plugins would each reach their own.
      const HookedAllocator* owner = allocator_at(address_of(hook.real));
      is_whole = is_whole && (owner == nullptr || owner->loaded == Loaded::with_program);
      continue;
    }
    if (loaded == Loaded::with_program &&
        os::find_definition(hook.name, os::first_module()).module != &module)
      continue;
    hook.real = reinterpret_cast<AnyFunction*>(module.l_addr + symbol->st_value);
    if (ELF64_ST_TYPE(symbol->st_info) == STT_FUNC &&
        image.overwrite(&symbol->st_value, address_of(hook.hook) - module.l_addr))
      continue;
    hook.real = nullptr;
    is_whole = false;
  }
  return is_whole;
}

/// Does the same for the references that are already bound. An allocator's own are instead bound to the real
/// functions now, or its malloc would pass through a second hook.
bool redirect_references(os::AddressRange definer, Hooks hooks) {
  bool is_whole = true;
  os::for_each_module([&](const os::ModuleImage& user) {
    const bool is_own = user.range().start == definer.start;
    user.for_each_reference([&](const Reference& reference) {
      if (is_own ? !reference.is_call : !definer.contains(*reference.slot)) return;
      const OptionalHook* hook = hook_named(hooks, reference.name);
      if (hook == nullptr || !definer.contains(address_of(hook->real))) return;
      const uintptr_t wanted = address_of(is_own ? hook->real : hook->hook);
      if (*reference.slot != wanted && !user.overwrite(reference.slot, wanted)) is_whole = false;
    });
  });
  return is_whole;
}

bool redirect(const os::ModuleImage& image, Hooks hooks, Loaded loaded) {
  const bool has_all = redirect_definitions(image, hooks, loaded);
  return (loaded == Loaded::later || redirect_references(image.range(), hooks)) && has_all;
}

/// The C library's strdup, realpath and free_sized are built on the hooked malloc and free.
bool has_allocation_functions(const os::ModuleImage& image) {
  if (next_functions.allocator_code.contains(image.range().start)) return true;
  const os::SymbolTable table(image.module());
  return std::ranges::any_of(std::initializer_list<std::string_view>{"mi_malloc", "tc_malloc", "mallocx",
                                                                     "je_malloc", "scalable_malloc"},
                             [&](std::string_view name) { return table.find(name) != nullptr; }) &&
         can_have_own_heap(image.module(), image.range().start + image.range().size_bytes);
}

void hook_allocator(const os::ModuleImage& image, Loaded loaded) {
  auto* entry = std::ranges::find_if(allocators, [](const auto& one) { return one.code.size_bytes == 0; });
  if (entry != std::end(allocators)) {
    *entry = {image.range(), name_of(image).find("alloc") != std::string_view::npos, loaded};
    if (redirect(image, allocator_hooks(), loaded)) return;
  }
  record_blind_spot({"not all of the allocation functions of ", name_of(image), " could be hooked"});
}

bool refers_to_any(const os::ModuleImage& image, Hooks hooks) {
  bool is_found = false;
  image.for_each_reference([&](const Reference& reference) {
    for (const OptionalHook& hook : hooks) is_found = is_found || is_same(reference.name, hook.name);
  });
  return is_found;
}

/// These are the C library's. Few programs use them, so its symbol table is left alone until one does.
void hook_processes_for(const os::ModuleImage& user, Loaded loaded) {
  static constinit const link_map* definer = nullptr;
  const Hooks hooks = process_hooks();
  if (&user.module() == os::first_module())
    definer = os::find_definition(hooks.front().name, os::own_module()->l_next).module;
  if (definer == nullptr || !refers_to_any(user, hooks)) return;
  os::for_each_module([&](const os::ModuleImage& image) {
    if (&image.module() == definer) redirect(image, hooks, loaded);
  });
  definer = nullptr;
}

}  // namespace

void install_optional_hooks(const os::ModuleImage& image, Loaded loaded) {
  hook_processes_for(image, loaded);
  // An executable calls its own functions directly.
  if (next_functions.sees_heap && &image.module() != os::first_module() && has_allocation_functions(image))
    hook_allocator(image, loaded);
}

void redirect_standard_functions() {
  static std::atomic<bool>
      is_done;  // Orders nothing: the loader's lock keeps two threads from doing it at once.
  if (is_done.load(std::memory_order_relaxed)) return;
  os::for_each_module([](const os::ModuleImage& image) {
    const link_map& module = image.module();
    if (&module != next_functions.allocator_module) return;
    for (const std::string_view name : standard_heap_functions) {
      // A library in between would find the hook in turn, if it asked for the next definition.
      if (os::find_definition(name, os::own_module()->l_next).module != &module) continue;
      const os::SymbolTable::Symbol* symbol = os::SymbolTable(module).find(name);
      const auto hook = reinterpret_cast<uintptr_t>(os::find_definition(name, os::own_module()).address);
      if (symbol != nullptr && ELF64_ST_TYPE(symbol->st_info) == STT_FUNC)
        image.overwrite(&symbol->st_value, hook - module.l_addr);
    }
    is_done.store(true, std::memory_order_relaxed);
  });
}

void forget_unloaded_hooks() {
  for (HookedAllocator& allocator : allocators) {
    if (allocator.code.size_bytes == 0 || is_loaded(allocator.code.start)) continue;
    for (OptionalHook& hook : allocator_hooks()) {
      if (allocator.code.contains(address_of(hook.real))) hook.real = nullptr;
    }
    allocator = {};
  }
}

bool is_in_allocator(uintptr_t pc) { return allocator_at(pc) != nullptr; }

bool maps_for_heap(uintptr_t pc) {
  const HookedAllocator* allocator = allocator_at(pc);
  return is_inside_malloc || next_functions.allocator_code.contains(pc) || is_patched_mapper(pc) ||
         (allocator != nullptr && allocator->is_only_allocator);
}

}  // namespace memlog
