// A thread's name is read at its time marks and at its end. A thread that names itself as it starts, and then
// sleeps until the process ends, reaches neither.
#include "hooks/next.h"
#include "recorder/threads.h"

extern "C" MEMLOG_EXPORT int pthread_setname_np(pthread_t thread, const char* name) noexcept {
  const int error = memlog::next().pthread_setname_np(thread, name);
  const memlog::HeldStream stream(memlog::this_thread.own.streams != nullptr && thread == pthread_self());
  if (stream) stream->record_thread_name();
  return error;
}
