// What spans and CPU samples need to hear of: instrumented functions, and threads that may never allocate.
#include "hooks/next.h"
#include "os/memory.h"
#include "recorder/cpu_samples.h"
#include "recorder/spans.h"

namespace {

template <class Result>
struct ThreadStart {
  Result (*function)(void*);
  void* argument;
};

template <class Result>
Result run_sampled_thread(void* data) {
  const auto start = *static_cast<const ThreadStart<Result>*>(data);
  memlog::os::unmap_private(data, sizeof start);
  memlog::start_cpu_timer();
  return start.function(start.argument);
}

/// `create(function, argument)` returns 0 if it started the thread.
template <class Result, class Create>
int create_thread(Result (*function)(void*), void* argument, Create create) {
  const ThreadStart<Result> start{function, argument};
  void* data = memlog::settings.cpu_hz != 0 ? memlog::os::map_private(sizeof start) : nullptr;
  if (data == nullptr) return create(function, argument);
  *static_cast<ThreadStart<Result>*>(data) = start;
  const int error = create(run_sampled_thread<Result>, data);
  if (error != 0) memlog::os::unmap_private(data, sizeof start);
  return error;
}

}  // namespace

extern "C" {

MEMLOG_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                 void* (*function)(void*), void* argument) noexcept {
  const auto real = memlog::next().pthread_create;
  return create_thread(function, argument, [=](auto... start) { return real(thread, attributes, start...); });
}

/// The C library doesn't build it on the exported pthread_create.
MEMLOG_EXPORT int thrd_create(thrd_t* thread, thrd_start_t function, void* argument) {
  static_assert(thrd_success == 0);
  const auto real = memlog::next().thrd_create;
  return create_thread(function, argument, [=](auto... start) { return real(thread, start...); });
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
