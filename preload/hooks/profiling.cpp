// What spans and CPU samples need to hear of: instrumented functions, and threads that may never allocate.
// A new thread must also inherit a pretended block of SIGBUS.
#include "hooks/next.h"
#include "os/bus_mask.h"
#include "os/memory.h"
#include "recorder/cpu_samples.h"
#include "recorder/spans.h"

namespace {

template <class Result>
struct ThreadStart {
  Result (*function)(void*);
  void* argument;
  bool blocks_bus;
};

template <class Result>
Result run_thread(void* data) {
  const auto start = *static_cast<const ThreadStart<Result>*>(data);
  memlog::os::unmap_private(data, sizeof start);
  if (start.blocks_bus) memlog::os::block_bus();
  memlog::start_cpu_timer();
  return start.function(start.argument);
}

/// `create(function, argument)` returns 0 if it started the thread.
template <class Result, class Create>
int create_thread(Result (*function)(void*), void* argument, bool inherits_mask, Create create) {
  // The real call allocates before it reads the mask, so a block is by then only pretended.
  if (memlog::os::bus_mask.state == memlog::os::BusMask::State::unchecked && memlog::is_tracing())
    memlog::os::open_bus();
  const ThreadStart<Result> start{function, argument, inherits_mask && memlog::os::is_bus_block_pretended()};
  const bool is_sampled = memlog::settings.cpu_hz != 0 && memlog::is_tracing();
  void* data = is_sampled || start.blocks_bus ? memlog::os::map_private(sizeof start) : nullptr;
  if (data == nullptr) return create(function, argument);
  *static_cast<ThreadStart<Result>*>(data) = start;
  const int error = create(run_thread<Result>, data);
  if (error != 0) memlog::os::unmap_private(data, sizeof start);
  return error;
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*function)(void*), void* argument) noexcept {
  const auto real = memlog::next().pthread_create;
  sigset_t own_mask;
  const bool inherits_mask = attributes == nullptr || pthread_attr_getsigmask_np(attributes, &own_mask) != 0;
  return create_thread(function, argument, inherits_mask,
                       [=](auto... start) { return real(thread, attributes, start...); });
}

/// The C library doesn't build it on the exported pthread_create.
MEMLOG_EXPORT int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  static_assert(thrd_success == 0);
  const auto real = memlog::next().thrd_create;
  return create_thread(function, argument, true, [=](auto... start) { return real(thread, start...); });
}

MEMLOG_EXPORT void __cyg_profile_func_enter(void* function, void* call_site) {
  const auto real = memlog::next().__cyg_profile_func_enter;
  if (memlog::wants_spans()) memlog::begin_function_span(function, call_site, MEMLOG_CALLER());
  real(function, call_site);
}

MEMLOG_EXPORT void __cyg_profile_func_exit(void* function, void* call_site) {
  const auto real = memlog::next().__cyg_profile_func_exit;
  if (memlog::wants_spans()) memlog::end_function_span(function, call_site, MEMLOG_CALLER());
  real(function, call_site);
}

}  // extern "C"
