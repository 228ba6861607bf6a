#include "hooks/loader.h"

#include <dlfcn.h>

#include <algorithm>

#include "hooks/entries/areas.h"
#include "hooks/entries/requests.h"
#include "hooks/linked_allocator.h"
#include "hooks/next.h"
#include "hooks/optional.h"
#include "os/symbol_table.h"
#include "recorder/fleeting_modules.h"
#include "recorder/process.h"
#include "snapshot/triggers.h"

namespace memlog {
namespace {

// Only a thread that holds the loader's lock reaches these.
size_t known_module_count;
const r_debug_extended* namespaces;
size_t first_namespace_count;  ///< The program's, and LD_AUDIT's.
bool is_binding_deeply;        ///< The dlopen in progress has RTLD_DEEPBIND.

/// Stands for the file that this thread last asked to bind deeply, or is 0. That call may have loaded
/// nothing.
constinit thread_local uint32_t deep_file [[gnu::tls_model("initial-exec")]];

uint32_t hash_of_file_name(std::string_view path) {
  uint32_t hash = 1;
  for (const char c : os::file_name_of(path)) hash = hash * 33 + static_cast<unsigned char>(c);
  return hash | 1;
}

/// Out of line, since a local whose address is taken would keep its caller from ending in a tail call.
[[gnu::noinline]] void note_request(const char* path, int flags) {
  deep_file = path != nullptr && (flags & RTLD_DEEPBIND) != 0 ? hash_of_file_name(path) : 0;
  if (path != nullptr && next().sees_heap && is_tracing() &&
      os::file_name_of(path) == os::file_name_of(next().allocator_module->l_name))
    redirect_standard_functions();
}

bool uses_heap(const os::ModuleImage& image) {
  bool is_used = false;
  image.for_each_reference([&](const os::ModuleImage::Reference& reference) {
    is_used = is_used || std::ranges::count(standard_heap_functions, std::string_view(reference.name)) != 0;
  });
  return is_used;
}

bool defines_malloc(const link_map& module) {
  return module.l_ld != nullptr && os::SymbolTable(module).find("malloc") != nullptr;
}

/// Such a module, and those that come in with it, find the C library's malloc before the tracer's, or one
/// that they bring.
void check_binding(const os::ModuleImage& image) {
  const std::string_view path = image.module().l_name;
  if (deep_file == hash_of_file_name(path)) {
    is_binding_deeply = true;
    deep_file = 0;
  }
  if (!is_binding_deeply) return;
  const std::initializer_list<std::string_view> reason{os::file_name_of(path),
                                                       " was loaded with RTLD_DEEPBIND"};
  if (defines_malloc(image.module())) {
    patch_or_report(image.module(), InUse::no, reason);
  } else if (uses_heap(image)) {
    patch_or_report(*os::c_library(), InUse::maybe, reason);
  }
}

/// Visits the first module of each namespace that has any.
template <class Visit>
void for_each_namespace(Visit visit) {
  for (const r_debug_extended* at = namespaces; at != nullptr;
       at = at->base.r_version >= 2 ? at->r_next : nullptr) {
    if (at->base.r_map != nullptr) visit(*at->base.r_map);
  }
}

/// A namespace has a C library of its own, and nothing preloaded.
void check_namespaces() {
  size_t count = 0;
  for_each_namespace([&](const link_map& first) {
    if (++count <= first_namespace_count) return;
    for (const link_map* module = &first; module != nullptr; module = module->l_next) {
      if (defines_malloc(*module))
        patch_or_report(*module, InUse::no,
                        {os::file_name_of(first.l_name), " was loaded by dlmopen, with a heap of its own"});
    }
  });
}

void remove_areas_of_unloaded_modules() {
  for (patching::Area& area : control.areas) {
    if (area.module == 0) continue;
    bool is_loaded = false;
    for_each_namespace([&](const link_map& first) {
      for (const link_map* module = &first; module != nullptr && !is_loaded; module = module->l_next)
        is_loaded = reinterpret_cast<uintptr_t>(module->l_ld) == area.module;
    });
    if (!is_loaded) remove_area(area);
  }
}

void look_over(const os::ModuleImage& image, Loaded loaded) {
  // Those hooks could not be taken back.
  if (!process.is_attached) install_optional_hooks(image, loaded);
  const bool is_library = &image.module() != os::first_module();
  if (next_functions.sees_heap && is_library && has_launcher() && !is_in_allocator(image.range().start))
    search_library_for_allocator(image, loaded == Loaded::later ? InUse::no : InUse::maybe);
}

/// New modules are at the end of the list, and a cue comes between any unloading and the next loading.
void look_over_new_modules() {
  size_t count = 0;
  os::for_each_module([&](const os::ModuleImage& image) {
    if (++count <= known_module_count) return;
    look_over(image, Loaded::later);
    if (next_functions.sees_heap) check_binding(image);
    log_functions_if_fleeting(image);
  });
  if (count <= known_module_count) is_binding_deeply = false;
  if (count < known_module_count) {
    forget_unloaded_hooks();
    forget_searched_modules();
  }
  known_module_count = count;
}

}  // namespace

void look_over_first_modules() {
  // The executable may hold a copy of this variable, which the loader doesn't keep up to date.
  namespaces =
      static_cast<r_debug_extended*>(os::find_definition("_r_debug", os::first_module()->l_next).address);
  for_each_namespace([](const link_map& /*first*/) { ++first_namespace_count; });
  os::for_each_module([](const os::ModuleImage& image) {
    ++known_module_count;
    if (!process.is_attached) look_over(image, Loaded::with_program);
  });
  // An attaching launcher has searched them all, without keeping the process waiting.
  if (next_functions.sees_heap && !process.is_attached) search_executable_for_allocator();
}

void on_loaders_calloc(size_t item_bytes) {
  // A new thread's table of thread-locals is the one thing that the loader callocs without its lock.
  constexpr size_t tls_entry_bytes = 2 * sizeof(void*);
  if (item_bytes == tls_entry_bytes) return snapshot::on_new_thread();
  check_for_unloaded_modules();
  if (!is_tracing()) return;
  remove_areas_of_unloaded_modules();
  look_over_new_modules();
  if (next_functions.sees_heap) check_namespaces();
}

}  // namespace memlog

// Both end in a tail call, so that the loader sees the program as their caller.
extern "C" {

MEMLOG_EXPORT void* dlopen(const char* path, int flags) noexcept {
  memlog::note_request(path, flags);
  return memlog::next().dlopen(path, flags);
}

MEMLOG_EXPORT void* dlmopen(Lmid_t space, const char* path, int flags) noexcept {
  memlog::note_request(path, flags);
  return memlog::next().dlmopen(space, path, flags);
}

}  // extern "C"
