// How the tracer starts and ends in a process that was already running. The launcher has a thread call each
// step, with signals blocked.
#include <sys/file.h>
#include <sys/socket.h>

#include <cstring>
#include <iterator>
#include <span>

#include "attach/pristine.h"
#include "hooks/entries/areas.h"
#include "hooks/entries/requests.h"
#include "hooks/loader.h"
#include "hooks/next.h"
#include "lifecycle/lifecycle.h"
#include "lifecycle/sandbox.h"
#include "os/own_mappings.h"
#include "os/system_call.h"
#include "python/interpreter.h"
#include "recorder/blind_spots.h"
#include "recorder/cpu_samples.h"
#include "recorder/threads.h"
#include "snapshot/resume.h"

namespace memlog::attach {
namespace {

using patching::Orders;
using patching::Step;

/// The end that the launcher copies. The program may reuse its number if the launcher dies before the start.
constinit os::HiddenDescriptor launchers_end{os::HiddenDescriptor::Across::fork};

/// Where the tracer's thread-locals begin, from the thread's pointer.
int64_t thread_locals_offset() {
#ifdef __x86_64__
  int64_t place_in_block = 0;
  asm("movq $_ZN6memlog11this_threadE@dtpoff, %0" : "=r"(place_in_block));
  return reinterpret_cast<char*>(&this_thread) - static_cast<char*>(__builtin_thread_pointer()) -
         place_in_block;
#else
  return 0;
#endif
}

long prepare(uint64_t session) {
  if (!save_variables()) return -ENOMEM;
  control.session = session;
  os::descriptor_table_size = static_cast<int>(control.descriptor_table_size);
  control.thread_locals = thread_locals_offset();
  control.waiter = static_cast<int64_t>(snapshot::place_of_waiter() -
                                        reinterpret_cast<uintptr_t>(__builtin_thread_pointer()));
  const os::OwnMapping* orders = os::OwnMapping::create(sizeof(Orders));
  if (orders == nullptr) return -ENOMEM;
  control.orders = reinterpret_cast<Orders*>(orders->start());
  int ends[2];
  if (const long result = os::call(SYS_socketpair, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends);
      result < 0)
    return result;
  const int own = launcher_socket.adopt(ends[0]);
  control.launchers_socket = launchers_end.adopt(ends[1]);
  return own < 0 || control.launchers_socket < 0 ? -EMFILE : 0;
}

int receive_log() {
  char byte = 0;
  iovec body{&byte, sizeof byte};
  alignas(cmsghdr) char passed[CMSG_SPACE(sizeof(int))] = {};
  msghdr message{};
  message.msg_iov = &body;
  message.msg_iovlen = 1;
  message.msg_control = passed;
  message.msg_controllen = sizeof passed;
  const long result = os::call(SYS_recvmsg, launcher_socket.get(), &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  if (result < 0) return static_cast<int>(result);
  int log = -EMFILE;
  if (message.msg_controllen != 0)
    std::memcpy(&log, CMSG_DATA(reinterpret_cast<cmsghdr*>(passed)), sizeof log);
  return log;
}

void end_tracing(Stream& stream) {
  stream.mark_exact_time();
  stream.write(format::TracingEnded{});
  stream.seal();
  stop_tracing();
  stop_all_cpu_timers();
}

/// Only the launcher's processes hold the log's lock. If they were killed, nobody else would end this.
void end_if_abandoned(Stream& stream) {
  const int log = log::file.hidden_descriptor().get();
  if (os::call(SYS_flock, log, LOCK_EX | LOCK_NB) != 0) return;
  os::call(SYS_flock, log, LOCK_UN);
  end_tracing(stream);
}

long start() {
  Orders& orders = *control.orders;
  launchers_end.close();
  const sock_filter* filter = orders.filters;
  for (const uint32_t* size = orders.filter_sizes; *size != 0; filter += *size++)
    prepare_for_filter({filter, *size});
  const int log = receive_log();
  if (log < 0) return log;

  char* environment[64] = {};
  char* text = orders.variables;
  for (size_t i = 0; *text != '\0' && i + 1 < std::size(environment); text += std::strlen(text) + 1)
    environment[i++] = text;
  next_functions.sees_heap = true;
  process.pid_namespace = orders.pid_namespace;
  process.on_interval = end_if_abandoned;
  const auto own_pointer = reinterpret_cast<uintptr_t>(__builtin_thread_pointer());
  const Attachment attachment{.log = log,
                              .first_threads_state = reinterpret_cast<uintptr_t>(&this_thread) - own_pointer +
                                                     orders.first_thread_pointer,
                              .tids = {orders.tids, orders.thread_count}};
  const Allocator allocator{
      .name = orders.allocator, .obstacle{}, .obstacle_module{}, .set_action = next_functions.sigaction};
  if (!start_tracing(allocator, environment, &attachment)) return -EIO;
  // After a user's signal, the handler would go on to look up the program's action.
  if (settings.snapshots.signals == 0) control.waiting_pc = snapshot::waiters_pc();
  look_over_first_modules();
  for (const char* reason : orders.blind_spots) {
    if (*reason != '\0') record_blind_spot({reason});
  }
  return 0;
}

long stop() {
  if (const HeldStream stream; stream) {
    stream->mark_exact_time();
    stream->record_rss();
    end_tracing(*stream);
  }
  stop_tracing();
  stop_all_cpu_timers();
  return 0;
}

long reset() {
  if (is_any_stream_held()) return -EBUSY;
  release_process();
  launcher_socket.close();
  launchers_end.close();
  for (patching::Area& area : control.areas) remove_area(area);
  python::release_interpreter(restore_variables);
  return 0;
}

long map_area(uintptr_t module) {
  const patching::Area* area = add_area(module);
  return area != nullptr ? static_cast<long>(area->start) : 0;
}

}  // namespace
}  // namespace memlog::attach

/// Failures are negative errnos.
extern "C" MEMLOG_EXPORT long memlog_take_step(memlog::patching::Step step, uint64_t argument) {
  using namespace memlog::attach;
  switch (step) {
    case Step::prepare: return prepare(argument);
    case Step::map_area: return map_area(argument);
    case Step::start: return start();
    case Step::stop: return stop();
    case Step::reset: return reset();
  }
  return -EINVAL;
}
