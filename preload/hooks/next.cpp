#include "hooks/next.h"

#include <elf.h>
#include <pthread.h>

#include <cstdlib>
#include <utility>

#include "os/system_call.h"
#include "recorder/process.h"

namespace memlog {

constinit Next next_functions = {
    .malloc = [](size_t size_bytes) { return next().malloc(size_bytes); },
    .free = [](void* block) { next().free(block); },
};

constinit thread_local bool is_inside_malloc [[gnu::tls_model("initial-exec")]];

namespace {

void* (*unknown_malloc)(size_t);

void* call_unknown_malloc(size_t size_bytes) {
  is_inside_malloc = true;
  void* block = unknown_malloc(size_bytes);
  is_inside_malloc = false;
  return block;
}

template <class Function>
void find_next(Function& function, std::string_view name) {
  function = reinterpret_cast<Function>(os::find_definition(name, os::own_module()->l_next).address);
}

bool is_defined_in(const link_map* module, std::string_view name) {
  return os::find_definition(name, module).module == module;
}

bool is_defined(std::string_view name) {
  return os::find_definition(name, os::first_module()).address != nullptr;
}

/// Empty for any other.
std::string_view known_allocator_name(const link_map* module) {
  if (is_defined_in(module, "gnu_get_libc_version")) return "glibc";
  if (is_defined_in(module, "mallctl")) return "jemalloc";
  if (is_defined_in(module, "tc_malloc")) return "tcmalloc";
  if (is_defined_in(module, "mi_malloc")) return "mimalloc";
  return {};
}

std::string_view allocator_name(const link_map* module) {
  if (const std::string_view known = known_allocator_name(module); !known.empty()) return known;
  return os::file_name_of(*module->l_name != '\0' ? module->l_name : os::initial_arguments()[0]);
}

bool has_sanitizer() {
  for (const std::string_view name :
       {"__asan_init", "__hwasan_init", "__lsan_init", "__msan_init", "__tsan_init"}) {
    if (is_defined(name)) return true;
  }
  return false;
}

Allocator find_allocator() {
  Next& found = next_functions;
  const os::Definition first = os::find_definition("malloc", os::first_module());
  const os::Definition real = os::find_definition("malloc", os::own_module()->l_next);
  found.allocator_module = real.module;
  Allocator allocator{
      .name = allocator_name(real.module), .obstacle{}, .obstacle_module{}, .set_action = found.sigaction};
  if (allocator.name != "glibc") found.allocator_code = os::module_range_at(real.address);

  if (has_sanitizer()) {
    allocator.obstacle = "it has a sanitizer's runtime, which replaces the allocator";
    allocator.is_sanitizer = true;
  } else if (first.module == os::first_module()) {
    allocator.obstacle = "the executable defines its own malloc";
  } else if (first.module != os::own_module()) {
    allocator.obstacle = "put the tracer first in LD_PRELOAD; its malloc comes from ";
    allocator.obstacle_module = os::file_name_of(first.module->l_name);
  }
  if (first.module != os::own_module()) allocator.name = allocator_name(first.module);
  found.sees_heap = allocator.obstacle.empty();
  if (found.sees_heap && known_allocator_name(real.module).empty())
    unknown_malloc = std::exchange(found.malloc, call_unknown_malloc);
  return allocator;
}

/// A descendant that starts in another folder could not load the tracer by a relative path.
void make_preload_absolute() {
  static constinit os::Text<8191> variable;
  constexpr std::string_view name = "LD_PRELOAD";
  const std::string_view own_path = os::own_module()->l_name;
  char** entry = find_variable(os::environment(), name);
  if (entry == nullptr || own_path.starts_with('/')) return;
  const std::string_view old_text = *entry;
  size_t at = old_text.find(own_path, name.size());
  while (at != std::string_view::npos &&
         std::string_view("=: ").find(old_text[at - 1]) == std::string_view::npos) {
    at = old_text.find(own_path, at + 1);
  }
  if (at == std::string_view::npos || old_text.size() > os::Path::capacity) return;

  variable << std::string_view(old_text.data(), at);
  const long folder_bytes = os::call(SYS_getcwd, variable.data() + at, os::Path::capacity) - 1;
  // The loader splits the list at spaces and colons.
  if (folder_bytes <= 0 ||
      std::string_view(variable.data() + at).find_first_of(": ") != std::string_view::npos)
    return;
  variable.resize(at + static_cast<size_t>(folder_bytes)) << "/" << old_text.data() + at;
  *entry = variable.data();
}

void after_fork_in_child() {
  // The child still passes for its parent only if MADV_WIPEONFORK was accepted and ignored, as by
  // qemu-user 7.
  if (!is_vfork_child()) return;
  fork_page.is_starting.store(false, std::memory_order_relaxed);
  fork_page.generation.store(0, std::memory_order_relaxed);
  is_tracing();
}

[[gnu::constructor]] void on_load() {
  next();
  // Registering may allocate, so it waits until no hook is running. A fork before then is still noticed.
  pthread_atfork(nullptr, nullptr, after_fork_in_child);
  at_quick_exit(record_exit);
}

[[gnu::destructor]] void on_unload() { record_exit(); }

}  // namespace

void start() {
  Next& found = next_functions;
  find_next(found.malloc, "malloc");
  find_next(found.free, "free");
#define MEMLOG_FIND(result, name, ...) find_next(found.name, #name);
  MEMLOG_NEXT_FUNCTIONS(MEMLOG_FIND)
#undef MEMLOG_FIND
  found.loader_code = os::module_range_at(reinterpret_cast<void*>(_r_debug.r_brk));
  const Allocator allocator = find_allocator();
  find_next_operators();
  found.is_found = true;

  // A setuid program must not write where its caller chooses, nor memlog's own commands replace a log.
  if (os::auxiliary_value(AT_SECURE) != 0 || is_defined("memlog_do_not_trace")) {
    found.sees_heap = false;
    return;
  }
  found.is_from_environment = find_variable(os::environment(), "LD_PRELOAD") != nullptr;
  make_preload_absolute();
  start_tracing(allocator);
}

}  // namespace memlog

/// AddressSanitizer's runtime otherwise stops any program in which another library is loaded before it.
extern "C" MEMLOG_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }
