#include "launcher/attach/requests.h"

#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "launcher/attach/patches.h"

namespace memlog::launcher {
namespace {

struct Received {
  patching::Request request{};
  ucred sender{};
  Descriptor answer;
  Descriptor memory;
};

ssize_t receive(int socket, Received& received) {
  iovec body{&received.request, sizeof received.request};
  alignas(cmsghdr) char passed[CMSG_SPACE(sizeof(ucred)) + CMSG_SPACE(2 * sizeof(int))] = {};
  msghdr message{};
  message.msg_iov = &body;
  message.msg_iovlen = 1;
  message.msg_control = passed;
  message.msg_controllen = sizeof passed;
  const ssize_t size = recvmsg(socket, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
  for (cmsghdr* part = size >= 0 ? CMSG_FIRSTHDR(&message) : nullptr; part != nullptr;
       part = CMSG_NXTHDR(&message, part)) {
    if (part->cmsg_type == SCM_CREDENTIALS)
      std::memcpy(&received.sender, CMSG_DATA(part), sizeof received.sender);
    if (part->cmsg_type != SCM_RIGHTS) continue;
    std::vector<int> numbers((part->cmsg_len - CMSG_LEN(0)) / sizeof(int));
    std::memcpy(numbers.data(), CMSG_DATA(part), numbers.size() * sizeof(int));
    for (const int number : numbers)
      (received.answer.is_open() ? received.memory : received.answer) = Descriptor(number);
  }
  return size;
}

/// By now the pid may be that of a setuid program, for which its sender must not speak.
void require_senders_own(const ucred& sender) {
  const std::vector<int64_t> users = TaskStatus(sender.pid).numbers("Uid");
  if (sender.uid != 0 && !std::ranges::all_of(users, [&](int64_t user) { return user == sender.uid; }))
    throw Obstacle("it has several users' rights");
}

/// Returns the allocator's name.
std::string patch(Received& received) {
  const patching::Request& request = received.request;
  const pid_t tid = living_thread_of(received.sender.pid);
  const bool has_sent_memory = received.memory.is_open();
  const Memory memory = has_sent_memory ? Memory(std::move(received.memory)) : Memory::of(tid);
  if (!has_sent_memory) require_senders_own(received.sender);

  const std::vector<LoadedModule> modules = find_modules(memory, mappings_of(tid));
  const auto module_at = [&](uintptr_t address) -> const LoadedModule& {
    const auto found =
        std::ranges::find_if(modules, [=](const auto& module) { return module.range.contains(address); });
    if (found == modules.end()) throw Obstacle("the launcher can't see its mappings");
    return *found;
  };
  const RemoteTracer tracer(memory, module_at(request.control));
  const LoadedModule& module = module_at(request.area.module);
  const std::optional<FoundAllocator> allocator = find_allocator_in(
      module, RemoteSymbols(memory, module), LoadedFile(tid, memory, module), Search::constants_too);
  if (!allocator) throw Obstacle("none of its functions is known");
  const ModulePlan plan =
      plan_allocator(memory, tracer, module, *allocator, {.snapshots = request.wants_snapshots != 0});

  Threads threads(received.sender.pid);
  if (request.may_be_running != 0) {
    threads.stop_all();
    require_senders_own(received.sender);
  }
  const Patches patches(memory, tracer, plan, request.area.start);
  patches.redirect_tracer();
  patches.apply(threads);
  return allocator->name;
}

}  // namespace

bool serve_request(int socket, uint64_t secret) {
  Received received;
  const ssize_t size = receive(socket, received);
  if (size == 0 && received.sender.pid == 0) return false;
  if (size != sizeof received.request || received.request.secret != secret) return true;
  patching::Answer answer{};
  try {
    patch(received).copy(answer.allocator, sizeof answer.allocator - 1);
  } catch (const std::exception& obstacle) {
    std::string_view(obstacle.what()).copy(answer.obstacle, sizeof answer.obstacle - 1);
  }
  // If the tracer has gone, so has the need.
  [[maybe_unused]] const ssize_t written = write(received.answer.number(), &answer, sizeof answer);
  return true;
}

}  // namespace memlog::launcher
