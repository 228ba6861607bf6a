#include "read/input_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "memlog/analysis/error.h"

namespace memlog {
namespace {

std::string errno_text() { return std::generic_category().message(errno); }

Descriptor open_regular(const std::filesystem::path& path, FileIdentity& identity) {
  // O_NONBLOCK, in case a FIFO has taken the file's place since the caller looked.
  Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK));
  struct stat status {};
  if (!file.is_open() || fstat(file.number(), &status) != 0) fail_on_errno(path);
  if (!S_ISREG(status.st_mode)) fail_on(path, "not a regular file");
  identity = {status.st_dev, status.st_ino};
  return file;
}

/// Returns the type that the kernel leaves in the request.
short lock_range(const Descriptor& file, int command, short type, uint64_t begin, uint64_t end) {
  struct flock lock {};
  lock.l_type = type;
  lock.l_start = static_cast<off_t>(begin);
  lock.l_len = end == UINT64_MAX ? 0 : static_cast<off_t>(end - begin);
  return fcntl(file.number(), command, &lock) == 0 ? lock.l_type : short{F_UNLCK};
}

}  // namespace

Descriptor::~Descriptor() {
  if (is_open()) close(number_);
}

void fail_on(const std::filesystem::path& path, std::string_view cause) {
  throw Error(path.string().append(": ").append(cause));
}

void fail_on_errno(const std::filesystem::path& path) { fail_on(path, errno_text()); }

InputFile::InputFile(std::filesystem::path path)
    : path_(std::move(path)), descriptor_(open_regular(path_, identity_)) {}

InputFile InputFile::spool_for(std::filesystem::path path) {
  const char* folder = std::getenv("TMPDIR");
  std::string name = std::string(folder != nullptr && *folder != '\0' ? folder : "/tmp") + "/memlog-XXXXXX";
  InputFile spool;
  spool.descriptor_ = Descriptor(mkostemp(name.data(), O_CLOEXEC));
  if (!spool.descriptor_.is_open()) fail_on(path, "can't make a temporary copy: " + errno_text());
  unlink(name.c_str());
  spool.path_ = std::move(path);
  spool.is_spool_ = true;
  return spool;
}

InputFile InputFile::in_memory(std::filesystem::path path) {
  InputFile file;
  file.descriptor_ = Descriptor(memfd_create("memlog", MFD_CLOEXEC));
  if (!file.descriptor_.is_open()) return spool_for(std::move(path));
  file.path_ = std::move(path);
  file.is_spool_ = true;
  return file;
}

void InputFile::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor_.number(), bytes.data(), bytes.size());
    if (written < 0 && errno != EINTR) fail_on(path_, "can't make a temporary copy: " + errno_text());
    if (written > 0) bytes.remove_prefix(static_cast<size_t>(written));
  }
}

int InputFile::descriptor(Descriptor& opened) const {
  if (descriptor_.is_open()) return descriptor_.number();
  FileIdentity identity;
  opened = open_regular(path_, identity);
  if (identity != identity_) fail_on(path_, "the file was replaced while it was being read");
  return opened.number();
}

void InputFile::release_descriptor() {
  if (!is_spool_) descriptor_ = Descriptor();
}

uint64_t InputFile::size_bytes() const {
  Descriptor opened;
  struct stat status {};
  if (fstat(descriptor(opened), &status) != 0) fail_on_errno(path_);
  return static_cast<uint64_t>(status.st_size);
}

size_t InputFile::read_at(uint64_t offset, void* into, size_t size_bytes) const {
  Descriptor opened;
  const int file = descriptor(opened);
  size_t done = 0;
  while (done < size_bytes) {
    const ssize_t count =
        pread(file, static_cast<char*>(into) + done, size_bytes - done, static_cast<off_t>(offset + done));
    if (count == 0) break;
    if (count < 0 && errno != EINTR) fail_on_errno(path_);
    if (count > 0) done += static_cast<size_t>(count);
  }
  return done;
}

std::string InputFile::text_at(uint64_t offset, size_t size_bytes) const {
  std::string text(size_bytes, '\0');
  text.resize(read_at(offset, text.data(), size_bytes));
  return text;
}

uint64_t InputFile::next_data(uint64_t offset) const {
  Descriptor opened;
  const off_t found = lseek(descriptor(opened), static_cast<off_t>(offset), SEEK_DATA);
  if (found >= 0) return static_cast<uint64_t>(found);
  return errno == ENXIO ? UINT64_MAX : offset;
}

void InputFile::hold(uint64_t begin, uint64_t end) const {
  lock_range(descriptor_, F_OFD_SETLK, F_RDLCK, begin, end);
}

void InputFile::let_go(uint64_t begin, uint64_t end) const {
  lock_range(descriptor_, F_OFD_SETLK, F_UNLCK, begin, end);
}

bool InputFile::is_held(uint64_t begin, uint64_t end) const {
  return lock_range(descriptor_, F_OFD_GETLK, F_WRLCK, begin, end) != F_UNLCK;
}

bool InputFile::has_writer() const {
  Descriptor opened;
  int file = descriptor(opened);
  // NFS makes flock a lock on all the file's bytes. An exclusive one then needs a descriptor that can write,
  // but anyone may ask whether it could be had.
  Descriptor writable;
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EBADF) {
    writable = Descriptor(open(("/proc/self/fd/" + std::to_string(file)).c_str(), O_RDWR | O_CLOEXEC));
    if (!writable.is_open()) {
      struct flock lock {};
      lock.l_type = F_WRLCK;
      return fcntl(file, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_RDLCK;
    }
    file = writable.number();
  }
  // Writers hold a shared lock. Another reader's probe is exclusive, so it fails the second test too.
  for (int attempt = 0; attempt < 100; ++attempt) {
    const bool unheld = flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    const bool shared = !unheld && flock(file, LOCK_SH | LOCK_NB) == 0;
    flock(file, LOCK_UN);
    if (unheld) return false;
    if (shared && attempt > 0) return true;
    if (!shared) usleep(100);
  }
  return true;
}

}  // namespace memlog
