// How the preloaded tracer starts and ends with its process.
#include <elf.h>
#include <pthread.h>

#include <cstdlib>

#include "hooks/allocator.h"
#include "hooks/clearing.h"
#include "hooks/entries/requests.h"
#include "hooks/loader.h"
#include "hooks/next.h"
#include "hooks/preload_variable.h"
#include "lifecycle/lifecycle.h"
#include "snapshot/triggers.h"

namespace memlog {
namespace {

void after_fork_in_child() {
  // The child still passes for its parent only if MADV_WIPEONFORK was accepted and ignored, as by
  // qemu-user 7.
  if (!is_tracing() || !is_vfork_child()) return;
  fork_page.is_starting.store(false, std::memory_order_relaxed);
  fork_page.generation.store(0, std::memory_order_relaxed);
  is_tracing();
}

[[gnu::constructor]] void on_load() {
  next();
  if (control.is_preloaded == 0) return;
  // Registering may allocate, so it waits until no hook is running. A fork before then is still noticed.
  pthread_atfork(snapshot::note_fork, nullptr, after_fork_in_child);
  at_quick_exit(record_exit);
  // No sooner: until tcmalloc's constructors have run, its malloc_usable_size allocates.
  if (settings.snapshots.is_wanted && is_tracing()) clear_new_blocks();
  if (!settings.snapshots.at_exit) return;
  at_quick_exit(snapshot::take_at_exit);
  // Registered before the loader's own function and for no module, it runs after every module's destructors.
  on_exit([](int /*status*/, void* /*argument*/) { snapshot::take_at_exit(); }, nullptr);
}

[[gnu::destructor]] void on_unload() { record_exit(); }

bool comes_before(const link_map* other) {
  const link_map* module = os::own_module();
  while (module != nullptr && module != other) module = module->l_next;
  return module != nullptr;
}

/// Loaded into a running process, the tracer does nothing until the launcher patches the C library. That then
/// calls hooks too, and what it maps for itself is no mapping of the program's.
void wait_for_attachment() {
  Next& found = next_functions;
  find_next_functions(os::c_library());
  found.allocator_module = os::c_library();
  found.allocator_code = os::module_range_at(os::c_library()->l_ld);
  found.is_from_environment = found.is_found = true;
}

}  // namespace

void start() {
  if (!comes_before(os::c_library())) return wait_for_attachment();
  control.is_preloaded = 1;
  Next& found = next_functions;
  find_next_functions(os::own_module()->l_next);
  Allocator allocator = find_allocator();
  find_next_operators();
  found.is_found = true;

  // A setuid program must not write where its caller chooses, nor memlog's own commands replace a log.
  if (os::auxiliary_value(AT_SECURE) != 0 || is_defined("memlog_do_not_trace")) {
    found.sees_heap = false;
    return;
  }
  found.is_from_environment = find_variable(os::environment(), "LD_PRELOAD") != nullptr;
  make_preload_absolute();
  find_launcher(os::environment());
  patching::Answer answer;
  patch_executables_malloc(allocator, answer);
  if (start_tracing(allocator, os::environment())) look_over_first_modules();
}

}  // namespace memlog
