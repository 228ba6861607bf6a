#include "launcher/attach/target.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>

namespace memlog::launcher {

TaskStatus::TaskStatus(pid_t id) {
  std::ifstream file(fmt::format("/proc/{}/status", id));
  for (std::string line; std::getline(file, line);) {
    const size_t colon = line.find(':');
    if (colon != std::string::npos)
      fields_[line.substr(0, colon)] = line.substr(std::min(colon + 2, line.size()));
  }
}

std::string TaskStatus::text(const std::string& name) const {
  const auto field = fields_.find(name);
  return field != fields_.end() ? field->second : "";
}

std::vector<int64_t> TaskStatus::numbers(const std::string& name) const {
  std::vector<int64_t> all;
  std::istringstream words(text(name));
  for (int64_t number = 0; words >> number;) all.push_back(number);
  return all;
}

int64_t TaskStatus::number(const std::string& name) const {
  const std::vector<int64_t> all = numbers(name);
  return all.empty() ? 0 : all.back();
}

std::vector<pid_t> threads_of(pid_t pid) {
  std::vector<pid_t> tids;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(fmt::format("/proc/{}/task", pid), error), end;
       !error && entry != end; entry.increment(error))
    tids.push_back(std::stoi(entry->path().filename()));
  return tids;
}

pid_t living_thread_of(pid_t pid) {
  for (const pid_t tid : threads_of(pid)) {
    if (TaskStatus(tid).is_alive()) return tid;
  }
  throw Vanished();
}

std::vector<Mapping> mappings_of(pid_t tid) {
  std::vector<Mapping> mappings;
  std::ifstream file(fmt::format("/proc/{}/maps", tid));
  for (std::string line; std::getline(file, line);) {
    Mapping mapping{};
    uintptr_t end = 0;
    char permissions[5] = {};
    int path_offset = 0;
    if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR " %4s %" SCNx64 " %*s %" SCNu64 " %n",
                    &mapping.range.start, &end, permissions, &mapping.offset, &mapping.inode,
                    &path_offset) != 5)
      continue;
    mapping.range.size_bytes = end - mapping.range.start;
    mapping.permissions = permissions;
    mapping.path = line.substr(static_cast<size_t>(path_offset));
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

Memory Memory::of(pid_t tid) {
  Descriptor file(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDWR | O_CLOEXEC));
  if (file.is_open()) return Memory(std::move(file));
  if (errno == ENOENT || errno == ESRCH) throw Vanished();
  throw Obstacle(fmt::format("its memory can't be opened: {}", std::strerror(errno)));
}

std::string Memory::read_up_to(uintptr_t address, size_t size_bytes) const {
  std::string bytes(size_bytes, '\0');
  const ssize_t result = pread(file_.number(), bytes.data(), size_bytes, static_cast<off_t>(address));
  if (result == 0 && size_bytes != 0) throw Vanished();
  bytes.resize(static_cast<size_t>(std::max<ssize_t>(result, 0)));
  return bytes;
}

std::string Memory::read_all(uintptr_t address, size_t size_bytes) const {
  // The sizes come from the process's own tables, which may be anything.
  constexpr size_t most_bytes = 1 << 30;
  std::string bytes = size_bytes <= most_bytes ? read_up_to(address, size_bytes) : "";
  if (bytes.size() != size_bytes) throw Obstacle(fmt::format("its memory at {:#x} can't be read", address));
  return bytes;
}

void Memory::write(uintptr_t address, std::string_view bytes) const {
  const ssize_t result = pwrite(file_.number(), bytes.data(), bytes.size(), static_cast<off_t>(address));
  if (result == static_cast<ssize_t>(bytes.size())) return;
  if (result == 0) throw Vanished();
  throw Obstacle(fmt::format(
      "the kernel lets nobody change its memory at {:#x} (see proc_mem.force_override)", address));
}

Descriptor open_pidfd(pid_t pid) {
  Descriptor pidfd(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)));
  if (pidfd.is_open()) return pidfd;
  if (errno == ESRCH) throw Vanished();
  throw Obstacle(
      fmt::format("pidfd_open failed: {}. Attaching needs Linux 5.6 or later", std::strerror(errno)));
}

Descriptor copy_descriptor(pid_t pid, pid_t tid, int number) {
  Descriptor copy(static_cast<int>(syscall(SYS_pidfd_getfd, open_pidfd(pid).number(), number, 0)));
  if (!copy.is_open() && tid != pid && (errno == ESRCH || errno == EBADF)) {
    // A first thread that has ended has no descriptors. From Linux 6.9 another can be named, with this flag.
    const Descriptor thread(static_cast<int>(syscall(SYS_pidfd_open, tid, O_EXCL)));
    if (!thread.is_open())
      throw Obstacle("its first thread has ended. Attaching then needs Linux 6.9 or later");
    copy = Descriptor(static_cast<int>(syscall(SYS_pidfd_getfd, thread.number(), number, 0)));
  }
  if (copy.is_open()) return copy;
  if (errno == ESRCH) throw Vanished();
  throw Obstacle(fmt::format(
      "pidfd_getfd failed: {}. Attaching needs Linux 5.6 or later, and in a container CAP_SYS_PTRACE",
      std::strerror(errno)));
}

}  // namespace memlog::launcher
