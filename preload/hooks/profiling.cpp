// What spans and CPU samples need to hear of: instrumented functions, and threads that may never allocate.
#include "hooks/next.h"
#include "os/memory.h"
#include "recorder/cpu_samples.h"
#include "recorder/spans.h"

namespace {

struct ThreadStart {
  void* (*function)(void*);
  void* argument;
};

void* run_sampled_thread(void* data) {
  const ThreadStart start = *static_cast<const ThreadStart*>(data);
  memlog::os::unmap_private(data, sizeof start);
  memlog::start_cpu_timer();
  return start.function(start.argument);
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*function)(void*), void* argument) noexcept {
  const auto real = memlog::next().pthread_create;
  void* data = memlog::settings.cpu_hz != 0 ? memlog::os::map_private(sizeof(ThreadStart)) : nullptr;
  if (data == nullptr) return real(thread, attributes, function, argument);
  *static_cast<ThreadStart*>(data) = {function, argument};
  const int error = real(thread, attributes, run_sampled_thread, data);
  if (error != 0) memlog::os::unmap_private(data, sizeof(ThreadStart));
  return error;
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
