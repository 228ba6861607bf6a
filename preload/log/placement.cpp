#include "log/placement.h"

#include <sys/file.h>
#include <sys/resource.h>
#include <sys/statfs.h>
#include <sys/utsname.h>

#include "os/hidden_descriptor.h"
#include "os/system_call.h"

namespace memlog::log {
namespace {

constexpr std::string_view default_name = "memory.log";
constexpr long rename_no_replace = 1;

// Used only as a process starts, by one thread.
os::Path scratch_path;

bool is_folder(const os::Path& path) {
  struct stat status {};
  return os::stat(path.c_str(), status) && S_ISDIR(status.st_mode);
}

void follow_links(os::Path& path) {
  constexpr int max_links = 40;
  os::Path& target = scratch_path;
  for (int links = 0; links < max_links; ++links) {
    struct stat status {};
    if (os::stat(path.c_str(), status) && !S_ISREG(status.st_mode)) return;
    target.filled(os::call(SYS_readlinkat, AT_FDCWD, path.c_str(), target.data(), os::Path::capacity));
    if (target.view().empty()) return;
    path.resize(target.view().starts_with('/') ? 0 : path.view().rfind('/') + 1) << target.view();
  }
}

template <class Start>
bool read_log_start(int descriptor, Start& start) {
  struct stat status {};
  if (!os::stat(descriptor, status) || !S_ISREG(status.st_mode)) return false;
  if (os::call(SYS_pread64, descriptor, &start, sizeof start, 0) != sizeof start) return false;
  const auto& header = reinterpret_cast<const format::FileHeader&>(start);
  return std::memcmp(header.banner, format::banner, sizeof format::banner) == 0 &&
         header.checksum == header.expected_checksum();
}

bool is_at(int descriptor, const os::Path& path) {
  struct stat held {};
  struct stat named {};
  return os::stat(descriptor, held) && os::stat(path.c_str(), named) && held.st_ino == named.st_ino;
}

/// Renames `fresh` to `path` unless a run is writing there: EBUSY. Whoever holds the old file's lock has
/// the only right to replace it, so two runs that start together can't both succeed.
long move_into_place(const os::Path& fresh, const os::Path& path) {
  constexpr int max_tries = 8;
  for (int tries = 0; tries < max_tries; ++tries) {
    long result = os::call(SYS_renameat2, AT_FDCWD, fresh.c_str(), AT_FDCWD, path.c_str(), rename_no_replace);
    if (result == -EINVAL || result == -ENOSYS) {
      result = os::call(SYS_linkat, AT_FDCWD, fresh.c_str(), AT_FDCWD, path.c_str(), 0);
      if (result == 0) os::call(SYS_unlinkat, AT_FDCWD, fresh.c_str(), 0);
    }
    if (result != -EEXIST) return result;

    const int old = os::open(path.c_str(), O_RDWR);
    if (old == -ENOENT) continue;
    if (old < 0) return old;
    result = os::call(SYS_flock, old, LOCK_EX | LOCK_NB) == -EWOULDBLOCK ? -EBUSY : -EAGAIN;
    if (result == -EAGAIN && is_at(old, path)) {
      result = os::call(SYS_renameat, AT_FDCWD, fresh.c_str(), AT_FDCWD, path.c_str());
    }
    os::close(old);
    if (result != -EAGAIN) return result;
  }
  return -EBUSY;
}

/// A pid can come round again within a run, and keeps its file across exec.
int open_if_same_run(const os::Path& path, uint64_t run_id) {
  const int descriptor = open_log(path.c_str());
  format::FileHeader header;
  if (descriptor < 0) return -1;
  if (read_log_start(descriptor, header) && header.run_id == run_id) return descriptor;
  os::close(descriptor);
  return -1;
}

bool is_log_of_a_run(int descriptor, FirstBlock& block) {
  // A tracer opens its log for both, which tells it from one that the parent is only reading.
  const long flags = os::call(SYS_fcntl, descriptor, F_GETFL);
  return flags >= 0 && (flags & O_ACCMODE) == O_RDWR && read_log_start(descriptor, block);
}

}  // namespace

void make_pattern(std::string_view setting, os::Path& pattern) {
  pattern.clear();
  if (!setting.starts_with('/')) {
    os::Path& folder = scratch_path;
    folder.filled(os::call(SYS_getcwd, folder.data(), os::Path::capacity) - 1);
    for (const char c : folder.view()) pattern << (c == '%' ? "%%" : std::string_view(&c, 1));
    if (!pattern.view().empty() && !pattern.view().ends_with('/')) pattern << "/";
  }
  pattern << (setting.empty() ? default_name : setting);
}

bool is_per_process(std::string_view pattern) {
  for (size_t i = 0; i + 1 < pattern.size(); ++i) {
    if (pattern[i] == '%' && pattern[++i] == 'p') return true;
  }
  return false;
}

void expand_pattern(std::string_view pattern, os::Path& path) {
  path.clear();
  for (size_t i = 0; i < pattern.size(); ++i) {
    const char code = pattern[i] == '%' && i + 1 < pattern.size() ? pattern[i + 1] : '\0';
    if (code == 'p') {
      path << os::process_id();
    } else if (code == 'h') {
      utsname names{};
      os::call(SYS_uname, &names);
      path << names.nodename;
    } else {
      path << std::string_view(&pattern[i], 1);
    }
    if (code == 'p' || code == 'h' || code == '%') ++i;
  }
  if (is_folder(path)) path << (path.view().ends_with('/') ? "" : "/") << default_name;
  follow_links(path);
}

int create_log(os::Path& path, const FirstBlock& block) {
  struct stat status {};
  const bool exists = os::stat(path.c_str(), status);
  if (exists && !S_ISREG(status.st_mode)) return -ENODEV;
  if (path.is_full()) return -ENAMETOOLONG;
  const int existing =
      exists && block.path_pattern[0] != '\0' ? open_if_same_run(path, block.header.run_id) : -1;
  if (existing >= 0) return existing;

  // The log gets its name only when it is whole and locked.
  os::Path& fresh = scratch_path;
  fresh.clear() << path.view();
  fresh.resize(path.view().rfind('/') + 1) << ".memlog-" << block.header.run_id << "-" << os::process_id();
  const int descriptor = os::open(fresh.c_str(), O_RDWR | O_CREAT | O_EXCL, S_IRUSR | S_IWUSR);
  if (descriptor < 0) return descriptor;
  os::call(SYS_flock, descriptor, LOCK_SH | LOCK_NB);
  long result = write_at(descriptor, &block, sizeof block, 0);
  if (result == 0) result = move_into_place(fresh, path);
  if (result == -EBUSY) result = move_into_place(fresh, path << "." << os::process_id());
  // Every container's first process has the same pid.
  const size_t diverted_size = path.view().size();
  for (uint64_t number = 1; result == -EBUSY && !path.is_full(); ++number) {
    result = move_into_place(fresh, path.resize(diverted_size) << "." << number);
  }
  if (result == 0) return descriptor;
  os::call(SYS_unlinkat, AT_FDCWD, fresh.c_str(), 0);
  os::close(descriptor);
  return static_cast<int>(result);
}

int open_log(const char* path) {
  struct stat status {};
  if (os::stat(path, status) && !S_ISREG(status.st_mode)) return -ENODEV;
  const int descriptor = os::open(path, O_RDWR);
  if (descriptor >= 0) os::call(SYS_flock, descriptor, LOCK_SH | LOCK_NB);
  return descriptor;
}

int find_inherited_log(FirstBlock& block) {
  for (const int number : os::inherited_numbers) {
    if (is_log_of_a_run(number, block)) return number;
  }
  // Some spawners close every descriptor where no hook sees it. Their own is still open.
  for (const int number : os::inherited_numbers) {
    os::Text<63> path;
    path << "/proc/" << static_cast<uint64_t>(os::call(SYS_getppid)) << "/fd/"
         << static_cast<uint64_t>(number);
    // The link's mode shows how the parent opened the file.
    struct stat link {};
    if (os::call(SYS_newfstatat, AT_FDCWD, path.c_str(), &link, AT_SYMLINK_NOFOLLOW) != 0) continue;
    struct stat status {};
    if ((link.st_mode & S_IWUSR) == 0 || !os::stat(path.c_str(), status) || !S_ISREG(status.st_mode))
      continue;
    const int peek = os::open(path.c_str(), O_RDONLY);
    const bool is_log = peek >= 0 && read_log_start(peek, block);
    if (peek >= 0) os::close(peek);
    if (is_log) return open_log(path.c_str());
  }
  return -1;
}

long write_at(int descriptor, const void* bytes, size_t size_bytes, uint64_t offset) {
  rlimit limit{};
  if (os::call(SYS_prlimit64, 0, RLIMIT_FSIZE, nullptr, &limit) == 0 && offset + size_bytes > limit.rlim_cur)
    return -EFBIG;
  for (size_t done = 0; done < size_bytes;) {
    const long written = os::call(SYS_pwrite64, descriptor, static_cast<const char*>(bytes) + done,
                                  size_bytes - done, offset + done);
    if (written == -EINTR) continue;
    if (written <= 0) return written < 0 ? written : -ENOSPC;
    done += static_cast<size_t>(written);
  }
  return 0;
}

uint64_t free_disk_bytes(int descriptor) {
  struct statfs disk {};
  if (os::call(SYS_fstatfs, descriptor, &disk) != 0 || disk.f_blocks == 0) return UINT64_MAX;
  return disk.f_bavail * static_cast<uint64_t>(disk.f_bsize);
}

}  // namespace memlog::log
