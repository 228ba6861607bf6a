#include "hooks/allocator.h"

#include <utility>

#include "hooks/entries/requests.h"
#include "hooks/next.h"
#include "hooks/optional.h"

namespace memlog {

constinit thread_local bool is_inside_malloc [[gnu::tls_model("initial-exec")]];

namespace {

constexpr std::string_view own_malloc = "the executable defines its own malloc; ";

void* (*unknown_malloc)(size_t);
void (*unknown_free)(void*);

void* call_unknown_malloc(size_t size_bytes) {
  is_inside_malloc = true;
  void* block = unknown_malloc(size_bytes);
  is_inside_malloc = false;
  return block;
}

void call_unknown_free(void* block) {
  if (is_inside_malloc) return unknown_free(block);
  is_inside_malloc = true;
  unknown_free(block);
  is_inside_malloc = false;
}

bool is_defined_in(const link_map* module, std::string_view name) {
  return os::find_definition(name, module).module == module;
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

}  // namespace

bool is_inner_call(uintptr_t pc) {
  return is_inside_malloc || next_functions.allocator_code.contains(pc) || is_in_allocator(pc);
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
    allocator.obstacle = own_malloc;
  } else if (first.module != os::own_module()) {
    allocator.obstacle = "put the tracer first in LD_PRELOAD; its malloc comes from ";
    allocator.obstacle_module = os::file_name_of(first.module->l_name);
  }
  if (first.module != os::own_module()) allocator.name = allocator_name(first.module);
  found.sees_heap = allocator.obstacle.empty();
  if (found.sees_heap && known_allocator_name(real.module).empty()) {
    unknown_malloc = std::exchange(found.malloc, call_unknown_malloc);
    unknown_free = std::exchange(found.free, call_unknown_free);
  }
  return allocator;
}

void patch_executables_malloc(Allocator& allocator, patching::Answer& answer) {
  if (allocator.obstacle != own_malloc) return;
  answer = request_patches(*os::first_module(), InUse::maybe);
  allocator.obstacle_module = answer.obstacle;
  if (!allocator.obstacle_module.empty()) return;
  allocator.obstacle = {};
  allocator.name = answer.allocator;
  next_functions.sees_heap = true;
}

}  // namespace memlog

/// AddressSanitizer's runtime otherwise stops any program in which another library is loaded before it.
extern "C" MEMLOG_EXPORT const char* __asan_default_options() { return "verify_asan_link_order=0"; }
