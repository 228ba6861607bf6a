#include "launcher/attach/attached_log.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>

#include "format/layout.h"
#include "launcher/attach/target.h"

namespace memlog::launcher {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void fail_to_write(const fs::path& path) {
  throw Failure(Status::cannot_trace,
                fmt::format("cannot write the log {}: {}. Choose another place with --file.", path.native(),
                            std::strerror(errno)));
}

bool is_locked(const Descriptor& file) {
  if (flock(file.number(), LOCK_EX | LOCK_NB) != 0) return errno == EWOULDBLOCK;
  flock(file.number(), LOCK_UN);
  return false;
}

/// As for the tracer, whoever holds the old file's lock has the only right to replace it.
bool replace(const fs::path& fresh, const fs::path& path) {
  const Descriptor old(open(path.c_str(), O_RDWR | O_CLOEXEC | O_NONBLOCK));
  if (old.is_open() && flock(old.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  if (rename(fresh.c_str(), path.c_str()) != 0) fail_to_write(path);
  return true;
}

/// A process that is only reading a log, or has merely inherited it, has none of it mapped to write.
bool writes_to(const std::vector<Mapping>& mappings, const struct stat& file) {
  return std::ranges::any_of(mappings, [&](const Mapping& mapping) {
    return mapping.inode == file.st_ino && mapping.offset == 0 && mapping.permissions == "rw-s";
  });
}

}  // namespace

AttachedLog::AttachedLog(fs::path path) : path_(std::move(path)) {
  std::string name = path_.parent_path() / ".memlog-XXXXXX";
  file_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!file_.is_open()) fail_to_write(path_);
  hidden_ = name;
  flock(file_.number(), LOCK_SH);
}

AttachedLog::~AttachedLog() {
  if (!hidden_.empty()) unlink(hidden_.c_str());
}

Descriptor AttachedLog::open_again() const {
  Descriptor again(open(fmt::format("/proc/self/fd/{}", file_.number()).c_str(), O_RDWR | O_CLOEXEC));
  if (!again.is_open()) fail_to_write(path_);
  return again;
}

fs::path AttachedLog::place(pid_t pid) {
  fs::path path = path_;
  for (int tries = 0; !replace(hidden_, path); ++tries)
    path = fmt::format("{}.{}{}", path_.native(), pid, tries == 0 ? "" : fmt::format(".{}", tries));
  hidden_.clear();
  return path;
}

bool LiveLog::is_being_written() const { return is_locked(file); }

std::optional<LiveLog> live_log_of(pid_t pid) {
  const pid_t tid = living_thread_of(pid);
  const std::vector<Mapping> mappings = mappings_of(tid);
  std::error_code error;
  for (fs::directory_iterator entry(fmt::format("/proc/{}/fd", tid), error), end; !error && entry != end;
       entry.increment(error)) {
    struct stat status {};
    if (stat(entry->path().c_str(), &status) != 0 || !S_ISREG(status.st_mode) || !writes_to(mappings, status))
      continue;
    Descriptor file(open(entry->path().c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
    format::FileHeader header{};
    if (pread(file.number(), &header, sizeof header, 0) == sizeof header &&
        std::string_view(header.banner, sizeof header.banner).starts_with(format::banner_prefix) &&
        is_locked(file))
      return LiveLog{std::move(file), fs::read_symlink(entry->path(), error)};
  }
  return std::nullopt;
}

}  // namespace memlog::launcher
