#include "hooks/entries/requests.h"

#include <poll.h>
#include <sys/prctl.h>
#include <sys/single_threaded.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstring>

#include "hooks/entries/areas.h"
#include "log/settings.h"
#include "os/system_call.h"
#include "os/text.h"
#include "recorder/blind_spots.h"
#include "recorder/process.h"

namespace memlog {

constinit os::HiddenDescriptor launcher_socket{os::HiddenDescriptor::Across::fork};

namespace {

using patching::Answer;

constinit os::Text<63> launcher_name;
uint64_t secret;
/// The executable's allocator is patched before the settings are read.
bool has_snapshot_variable;

Answer refusal(std::string_view obstacle) {
  Answer answer{};
  std::memcpy(answer.obstacle, obstacle.data(), obstacle.size());
  return answer;
}

/// `descriptors` are the answer's and the memory's, which may be negative.
bool send_request(const patching::Request& request, const int (&descriptors)[2]) {
  const size_t passed_bytes = (descriptors[1] >= 0 ? 2 : 1) * sizeof(int);
  alignas(cmsghdr) char passed[CMSG_SPACE(sizeof descriptors)] = {};
  iovec body{const_cast<patching::Request*>(&request), sizeof request};
  msghdr message{};
  message.msg_iov = &body;
  message.msg_iovlen = 1;
  message.msg_control = passed;
  message.msg_controllen = CMSG_SPACE(passed_bytes);
  auto* header = reinterpret_cast<cmsghdr*>(passed);
  header->cmsg_len = CMSG_LEN(passed_bytes);
  header->cmsg_level = SOL_SOCKET;
  header->cmsg_type = SCM_RIGHTS;
  std::memcpy(CMSG_DATA(header), descriptors, passed_bytes);
  if (const int socket = launcher_socket.get(); socket >= 0)
    return os::call(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) > 0;

  sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
  std::memcpy(address.sun_path + 1, launcher_name.c_str(), launcher_name.view().size());
  message.msg_name = &address;
  message.msg_namelen =
      static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + launcher_name.view().size());
  const auto socket = static_cast<int>(os::call(SYS_socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (socket < 0) return false;
  const bool is_sent = os::call(SYS_sendmsg, socket, &message, MSG_NOSIGNAL) > 0;
  os::close(socket);
  return is_sent;
}

/// A child that another thread has just forked may keep the pipe open after the launcher's death.
bool await_answer(int pipe, Answer& answer) {
  timespec patience{120, 0};
  pollfd ready{.fd = pipe, .events = POLLIN, .revents = 0};
  while (os::call(SYS_ppoll, &ready, 1, &patience, nullptr, 0) == -EINTR) {
  }
  return ready.revents != 0 && os::call(SYS_read, pipe, &answer, sizeof answer) == sizeof answer;
}

Answer ask(const patching::Request& request) {
  int pipe[2];
  if (os::call(SYS_pipe2, pipe, O_CLOEXEC) != 0) return refusal("it has no descriptor to spare");
  // Whoever opens it needs the right to, and a process has that where Yama denies it to the launcher.
  const int memory = os::open("/proc/thread-self/mem", O_RDWR);
  std::string_view name = launcher_name.view();
  const uint64_t tracer = request.may_be_running != 0 ? os::take_number(name) : 0;
  if (tracer != 0) os::call(SYS_prctl, PR_SET_PTRACER, tracer);
  const bool is_sent = send_request(request, {pipe[1], memory});
  os::close(pipe[1]);
  if (memory >= 0) os::close(memory);
  Answer answer{};
  if (!is_sent || !await_answer(pipe[0], answer)) answer = refusal("the launcher is out of its reach");
  os::close(pipe[0]);
  if (tracer != 0) os::call(SYS_prctl, PR_SET_PTRACER, 0);
  return answer;
}

}  // namespace

void find_launcher(char** environment) {
  char** entry = find_variable(environment, patching::launcher_variable);
  if (entry == nullptr) return;
  std::string_view text =
      os::bounded(*entry + sizeof patching::launcher_variable, 2 * decltype(launcher_name)::capacity);
  has_snapshot_variable = find_variable(environment, "MEMLOG_SNAPSHOT") != nullptr;
  secret = os::take_number(text);
  launcher_name << text;
}

bool has_launcher() { return !launcher_name.view().empty() || control.session != 0; }

Answer request_patches(const link_map& module, InUse in_use) {
  if (arch::elf_machine != EM_X86_64) return refusal("only on x86-64 can that be traced");
  if (!has_launcher())
    return refusal("the launcher can trace that: run `memlog COMMAND` instead of setting LD_PRELOAD");
  const os::SignalsBlocked blocked;
  patching::Area* area = add_area(reinterpret_cast<uintptr_t>(module.l_ld));
  if (area == nullptr) return refusal("it has too many allocators");
  if (area->start == 0) return refusal("it may map no code near that");
  const bool wants_snapshots = process.serial != 0 ? settings.snapshots.is_wanted : has_snapshot_variable;
  const bool may_be_running = in_use == InUse::maybe && __libc_single_threaded == 0;
  const Answer answer = ask({secret, reinterpret_cast<uintptr_t>(&control), *area, wants_snapshots ? 1U : 0U,
                             may_be_running ? 1U : 0U});
  // A launcher that fell silent may have begun to patch.
  if (answer.obstacle[0] != '\0' &&
      reinterpret_cast<const patching::AreaHeader*>(area->start)->patch_count == 0)
    unmap_area(*area);
  return answer;
}

Answer patch_or_report(const link_map& module, InUse in_use, std::initializer_list<std::string_view> reason) {
  if (area_of(reinterpret_cast<uintptr_t>(module.l_ld)) != nullptr) return {};
  const Answer answer = request_patches(module, in_use);
  if (answer.obstacle[0] == '\0') return answer;
  os::Text<191> whole;
  for (const std::string_view part : reason) whole << part;
  record_blind_spot({whole.view(), "; ", answer.obstacle});
  return {};
}

}  // namespace memlog
