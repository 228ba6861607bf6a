#include "cli/destination.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <cstring>
#include <utility>

#include "memlog/analysis/error.h"

namespace memlog::cli {
namespace {

namespace fs = std::filesystem;

constexpr mode_t new_file_mode = 0666;

bool is_same_file(const struct stat& a, const struct stat& b) {
  return a.st_dev == b.st_dev && a.st_ino == b.st_ino;
}

fs::path folder_of(const fs::path& path) { return path.has_parent_path() ? path.parent_path() : "."; }

/// Where symbolic links lead, whether or not a file is there. Nothing if they lead through /proc, as
/// /dev/stdout does: that names an open file, which its holder would lose if it were replaced.
std::optional<fs::path> replaceable_name(fs::path path) {
  constexpr int most_links = 40;
  for (int links = 0; links < most_links; ++links) {
    struct statfs system {};
    if (statfs(folder_of(path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) break;
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(path, is_no_link);
    if (is_no_link) return path;
    path = folder_of(path) / next;
  }
  return std::nullopt;
}

std::string link_to(int descriptor) { return fmt::format("/proc/self/fd/{}", descriptor); }

}  // namespace

void refuse_to_overwrite(const OutputPath& output, const std::vector<fs::path>& inputs) {
  struct stat written {};
  const int result = output ? stat(output->c_str(), &written) : fstat(STDOUT_FILENO, &written);
  const bool exists = result == 0;
  if (exists && !S_ISREG(written.st_mode)) return;
  for (const fs::path& input : inputs) {
    struct stat read {};
    // Under --follow an input may be yet to come.
    const bool same =
        exists ? stat(input.c_str(), &read) == 0 && is_same_file(read, written)
               : output && fs::absolute(*output).lexically_normal() == fs::absolute(input).lexically_normal();
    if (same) {
      throw Error(fmt::format("{}: will not overwrite the input {}", output.value_or("stdout").string(),
                              input.string()));
    }
  }
}

Destination::Destination(const OutputPath& path)
    : name_(path.value_or("stdout").string()), buffer_(size_t{64} << 10) {
  setp(buffer_.data(), buffer_.data() + buffer_.size());
  // Makes the stream pass on the Error that sync() throws.
  stream_.exceptions(std::ios::badbit);
  if (path) {
    open(*path);
  } else {
    descriptor_ = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
  }
  if (descriptor_ < 0) fail();
}

Destination::~Destination() {
  if (descriptor_ >= 0) close(descriptor_);
  if (draft_has_name_) unlink(draft_.c_str());
}

void Destination::open(const fs::path& path) {
  struct stat old {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (!exists && errno != ENOENT) fail();
  const auto target = replaceable_name(path);
  if (!target || (exists && !S_ISREG(old.st_mode))) {
    descriptor_ = ::open(path.c_str(), O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC);
    return;
  }
  if (exists && access(path.c_str(), W_OK) != 0) fail();
  target_ = *target;
  open_draft();
  if (exists && descriptor_ >= 0) fchmod(descriptor_, old.st_mode & ACCESSPERMS);
}

void Destination::open_draft() {
  const fs::path folder = folder_of(target_);
  const auto now = std::chrono::steady_clock::now().time_since_epoch();
  draft_ = folder / fmt::format(".memlog-report.{}.{}", getpid(), now.count());
  // A file without a name leaves nothing behind even after a kill, but naming it later takes /proc.
  descriptor_ = ::open(folder.c_str(), O_WRONLY | O_TMPFILE | O_CLOEXEC, new_file_mode);
  if (descriptor_ >= 0) {
    if (access(link_to(descriptor_).c_str(), F_OK) == 0) return;
    close(descriptor_);
  }
  descriptor_ = ::open(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, new_file_mode);
  draft_has_name_ = descriptor_ >= 0;
}

bool Destination::is_terminal() const { return isatty(descriptor_) != 0; }

bool Destination::is_also_stderr() const {
  struct stat ours {};
  struct stat errors {};
  return fstat(descriptor_, &ours) == 0 && fstat(STDERR_FILENO, &errors) == 0 && is_same_file(ours, errors);
}

void Destination::commit() {
  sync();
  if (!target_.empty() && !draft_has_name_) {
    if (linkat(AT_FDCWD, link_to(descriptor_).c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0)
      fail();
    draft_has_name_ = true;
  }
  // A network file system may report a full disk only now.
  if (close(std::exchange(descriptor_, -1)) != 0) fail();
  if (!target_.empty() && rename(draft_.c_str(), target_.c_str()) != 0) fail();
  draft_has_name_ = false;
}

Destination::int_type Destination::overflow(int_type c) {
  sync();
  return c == traits_type::eof() ? 0 : sputc(traits_type::to_char_type(c));
}

int Destination::sync() {
  for (const char* next = pbase(); next < pptr();) {
    const ssize_t written = write(descriptor_, next, static_cast<size_t>(pptr() - next));
    if (written >= 0) {
      next += written;
    } else if (errno == EAGAIN) {
      // Whoever shares the pipe has made it non-blocking.
      pollfd room{descriptor_, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      fail();
    }
  }
  setp(pbase(), epptr());
  return 0;
}

void Destination::fail() const {
  throw Error(fmt::format("{}: cannot write: {}", name_, std::strerror(errno)));
}

}  // namespace memlog::cli
