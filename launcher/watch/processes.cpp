#include "launcher/watch/processes.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <sstream>

#include "base/pid_namespace.h"
#include "launcher/installation.h"

namespace memlog::launcher {
namespace {

namespace fs = std::filesystem;

/// The first version of the kernel's struct pidfd_info, which few systems' headers have yet.
struct PidfdInfo {
  static constexpr uint64_t has_exit = 1U << 3;
  uint64_t mask = has_exit;
  uint64_t cgroup = 0;
  uint32_t ids[11] = {};
  int32_t exit_code = 0;
};
constexpr unsigned long pidfd_get_info = _IOWR(0xFF, 11, PidfdInfo);

std::string text_of(const fs::path& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  char piece[4096];
  for (ssize_t size = sizeof piece; size > 0;) {
    size = read(file.number(), piece, sizeof piece);
    if (size > 0) text.append(piece, static_cast<size_t>(size));
  }
  return text;
}

/// The numbers at the start of a line. A process's name can't pass for one, as its newlines are escaped.
std::vector<uint64_t> numbers_after(const std::string& status, std::string_view label) {
  std::vector<uint64_t> numbers;
  const size_t start = status.find(label);
  if (start == std::string::npos) return numbers;
  char* end = nullptr;
  for (const char* at = &status[start + label.size()];; at = end) {
    const uint64_t number = std::strtoull(at, &end, 10);
    if (end == at) return numbers;
    numbers.push_back(number);
  }
}

/// From that of /proc's namespace inwards.
std::vector<uint64_t> pids_in(const fs::path& folder) {
  return numbers_after(text_of(folder / "status"), "\nNStgid:");
}

std::optional<Residence> residence_in(const fs::path& folder) {
  const std::string status = text_of(folder / "status");
  const std::vector<uint64_t> size_kib = numbers_after(status, "\nVmRSS:");
  const std::vector<uint64_t> peak_kib = numbers_after(status, "\nVmHWM:");
  const std::vector<uint64_t> anonymous_kib = numbers_after(status, "\nRssAnon:");
  if (size_kib.empty()) return std::nullopt;
  return Residence{size_kib[0] * 1024, peak_kib.empty() ? 0 : peak_kib[0] * 1024,
                   anonymous_kib.empty() ? 0 : anonymous_kib[0] * 1024};
}

std::optional<Proportion> proportion_in(const fs::path& folder) {
  const std::string sums = text_of(folder / "smaps_rollup");
  const std::vector<uint64_t> rss_kib = numbers_after(sums, "\nRss:");
  const std::vector<uint64_t> pss_kib = numbers_after(sums, "\nPss:");
  if (rss_kib.empty() || pss_kib.empty()) return std::nullopt;
  return Proportion{rss_kib[0] * 1024, pss_kib[0] * 1024};
}

template <class Visit>
void for_each_entry(const fs::path& folder, Visit visit) {
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    visit(entry->path());
  }
}

/// What `read` finds in the process's folder, or else in a thread's.
template <class Read>
auto read_memory_of(pid_t pid_in_proc, Read read) {
  const fs::path folder = fmt::format("/proc/{}", pid_in_proc);
  auto found = read(folder);
  if (found) return found;
  // A first thread that has left before the others shows no memory.
  for_each_entry(folder / "task", [&](const fs::path& thread) {
    if (!found) found = read(thread);
  });
  return found;
}

}  // namespace

Descriptor kept_if_spare(int descriptor) {
  constexpr long reserved = 8;
  Descriptor kept(descriptor);
  return descriptor < sysconf(_SC_OPEN_MAX) - reserved ? std::move(kept) : Descriptor();
}

std::vector<pid_t> pids_in_proc() {
  std::vector<pid_t> pids;
  for_each_entry("/proc", [&](const fs::path& folder) {
    if (const pid_t pid = std::atoi(folder.filename().c_str()); pid > 0) pids.push_back(pid);
  });
  std::ranges::sort(pids);
  return pids;
}

ProcessState state_of(pid_t pid_in_proc) {
  // The numbers that proc(5) gives the fields, and the kernel's PF_FORKNOEXEC.
  enum Field : uint8_t { first_after_name = 3, parent = 4, flags = 9, code_end = 27 };
  constexpr uint64_t is_only_forked = 0x40;

  const std::string text = text_of(fmt::format("/proc/{}/stat", pid_in_proc));
  const size_t name_start = text.find('(') + 1;
  const size_t name_end = text.rfind(')');
  if (name_end == std::string::npos) return {};
  std::array<uint64_t, code_end + 1> fields{};
  std::istringstream words(text.substr(name_end + 1));
  std::string word;
  for (size_t field = first_after_name; field < fields.size() && words >> word; ++field)
    fields[field] = std::strtoull(word.c_str(), nullptr, 10);
  return {text.substr(name_start, name_end - name_start), static_cast<pid_t>(fields[parent]),
          (fields[flags] & is_only_forked) == 0, fields[code_end]};
}

bool lacks_tracer(pid_t pid_in_proc) {
  static const std::string tracer = fs::weakly_canonical(find_tracer()).filename();
  const std::string maps = text_of(fmt::format("/proc/{}/maps", pid_in_proc));
  // The stack lies above the libraries.
  return maps.find(tracer) == std::string::npos && maps.find("[stack]") != std::string::npos;
}

NamespacedPid own_pid_of(pid_t pid_in_proc) {
  const fs::path folder = fmt::format("/proc/{}", pid_in_proc);
  const std::vector<uint64_t> pids = pids_in(folder);
  return {pid_namespace_of(folder), pids.empty() ? 0 : static_cast<pid_t>(pids.back())};
}

ProcessHandle::ProcessHandle(pid_t pid, pid_t pid_in_proc)
    : pid_(pid),
      pid_in_proc_(pid_in_proc),
      pidfd_(kept_if_spare(static_cast<int>(syscall(SYS_pidfd_open, pid, 0)))) {}

std::optional<Residence> ProcessHandle::residence() const {
  return read_memory_of(pid_in_proc_, residence_in);
}

std::optional<Proportion> ProcessHandle::proportion() const {
  return read_memory_of(pid_in_proc_, proportion_in);
}

bool ProcessHandle::is_gone() const { return kill(pid_, 0) != 0 && errno == ESRCH; }  // Sends nothing.

std::optional<int> ProcessHandle::wait_status() const {
  PidfdInfo info;
  if (ioctl(pidfd_.number(), pidfd_get_info, &info) != 0 || (info.mask & PidfdInfo::has_exit) == 0)
    return std::nullopt;
  return info.exit_code;
}

bool ProcessHandle::will_tell_status() const {
  PidfdInfo info;
  return ioctl(pidfd_.number(), pidfd_get_info, &info) == 0 || errno == ESRCH;
}

ProcessFinder::ProcessFinder() : own_namespace_(pid_namespace_of()), depth_(pids_in("/proc/self").size()) {
  if (depth_ == 0 && own_namespace_ != 0) depth_ = 1;  // Not every emulation of /proc has that line.
}

std::optional<ProcessHandle> ProcessFinder::find(NamespacedPid process) {
  if (process.pid <= 0) return std::nullopt;
  const bool is_ours = process.pid_namespace == own_namespace_;
  if (is_ours && depth_ <= 1) return ProcessHandle(process.pid, depth_ == 1 ? process.pid : 0);
  if (!listed_) listed_ = list_proc();
  const auto found = listed_->find(process);
  if (found != listed_->end()) return ProcessHandle(found->second.first, found->second.second);
  return is_ours ? std::optional(ProcessHandle(process.pid, 0)) : std::nullopt;
}

ProcessFinder::Listing ProcessFinder::list_proc() const {
  Listing listing;
  if (depth_ == 0) return listing;
  for_each_entry("/proc", [&](const fs::path& folder) {
    if (std::isdigit(folder.filename().native().front()) == 0) return;
    const uint32_t pid_namespace = pid_namespace_of(folder);
    if (pid_namespace == 0 || (pid_namespace == own_namespace_ && depth_ == 1)) return;
    const std::vector<uint64_t> pids = pids_in(folder);
    if (pids.size() < depth_) return;
    listing[{pid_namespace, static_cast<pid_t>(pids.back())}] = {static_cast<pid_t>(pids[depth_ - 1]),
                                                                 static_cast<pid_t>(pids.front())};
  });
  return listing;
}

}  // namespace memlog::launcher
