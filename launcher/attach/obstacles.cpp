#include "launcher/attach/obstacles.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <fstream>
#include <thread>

#include "launcher/attach/x86_64.h"
#include "launcher/elf_file.h"

namespace memlog::launcher {
namespace {

void require_no_debugger(pid_t pid) {
  for (const pid_t tid : threads_of(pid)) {
    // Another memlog holds a thread only for a moment.
    for (int tries = 0;; ++tries) {
      const auto tracer = static_cast<pid_t>(TaskStatus(tid).number("TracerPid"));
      if (tracer == 0) break;
      const std::string name = TaskStatus(tracer).text("Name");
      if (tries == 500 || (!name.starts_with("memlog") && !name.empty()))
        throw Obstacle(fmt::format("a debugger or a tracer is attached to it: {} (pid {}). Detach that first",
                                   name, tracer));
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
    }
  }
}

void require_loadable(pid_t tid) {
  const std::optional<ElfFile> elf = read_elf_file(fmt::format("/proc/{}/exe", tid));
  if (!elf) return;
  if (elf->architecture != own_architecture()) {
    throw Obstacle(fmt::format(
        "it is built for {}, and attaching works only on {}. Start it under a memlog built for {}",
        elf->architecture, own_architecture(), elf->architecture));
  }
  if (elf->loader.find("ld-musl") != std::string::npos)
    throw Obstacle(
        "it uses the musl C library, and the tracer works only with glibc. Build it against glibc");
  if (elf->loader.empty() && !elf->soname.starts_with("ld-linux"))
    throw Obstacle("it is statically linked, so the tracer can't be loaded into it. Link it dynamically");
}

}  // namespace

std::string reason_for_denial(bool is_same_user, bool is_dumpable, int yama_scope) {
  if (yama_scope >= 3)
    return "Yama forbids all attaching until the next boot (kernel.yama.ptrace_scope is 3). Start it under "
           "memlog";
  const char* const as_root = "Run memlog as root, and in a container with CAP_SYS_PTRACE";
  if (!is_same_user) return fmt::format("it runs as another user. {}", as_root);
  if (!is_dumpable)
    return fmt::format("it has changed its privileges, or has asked not to be inspected. {}", as_root);
  if (yama_scope > 0) {
    return fmt::format(
        "Yama forbids it (kernel.yama.ptrace_scope is {}). Run memlog as root, or `sysctl "
        "kernel.yama.ptrace_scope=0`",
        yama_scope);
  }
  return fmt::format("it has capabilities that memlog lacks, or a security module forbids it. {}", as_root);
}

void require_running_process(pid_t pid) {
  const TaskStatus status(pid);
  if (!status.exists()) throw Obstacle("there is no such process");
  if (status.number("Tgid") != pid)
    throw Obstacle(fmt::format("it is a thread. Its process is {}", status.number("Tgid")));
  if (TaskStatus(living_thread_of(pid)).text("VmSize").empty())
    throw Obstacle("it is the kernel's, or is ending");
}

void require_access(pid_t pid) {
  const pid_t tid = living_thread_of(pid);
  const TaskStatus status(tid);
  const std::string path = fmt::format("/proc/{}/mem", tid);
  if (Descriptor(open(path.c_str(), O_RDWR | O_CLOEXEC)).is_open() || (errno != EACCES && errno != EPERM))
    return;
  int yama_scope = 0;
  std::ifstream("/proc/sys/kernel/yama/ptrace_scope") >> yama_scope;
  const auto are_all = [&](const char* field, uint32_t ours) {
    return std::ranges::all_of(status.numbers(field), [=](int64_t id) { return id == ours; });
  };
  // The kernel gives root the files of a process that is not dumpable.
  struct stat file {};
  stat(path.c_str(), &file);
  throw Obstacle(reason_for_denial(are_all("Uid", getuid()) && are_all("Gid", getgid()),
                                   file.st_uid == getuid(), yama_scope));
}

void require_attachable(pid_t pid) {
  if (!x86_64::is_this_machine)
    throw Obstacle("attaching works only on x86-64. Start it under memlog instead");
  const pid_t tid = living_thread_of(pid);
  const TaskStatus status(tid);
  require_access(pid);
  require_loadable(tid);
  require_no_debugger(pid);
  if (status.text("x86_Thread_features").find("shstk") != std::string::npos)
    throw Obstacle(
        "it has a shadow stack, which would kill it for a call that it didn't make. Start it under memlog");
}

void require_attachable(const Image& image) {
  if (!RemoteSymbols(image.memory, image.loader).has("_dl_find_object") &&
      !image.c_library.has("_dl_find_object"))
    throw Obstacle("its glibc is older than 2.35, which the tracer needs");
  for (const LoadedModule& module : image.first_modules) {
    const RemoteSymbols exports(image.memory, module);
    for (const char* name : {"__asan_init", "__hwasan_init", "__lsan_init", "__msan_init", "__tsan_init"}) {
      if (exports.has(name))
        throw Obstacle("it has a sanitizer's runtime, which replaces the allocator. Build it without");
    }
  }
}

}  // namespace memlog::launcher
