// A log's bytes. They are read and never mapped: a mapping would fault if the file shrank, and would count
// against the reader's memory.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

namespace memlog {

/// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }
  [[nodiscard]] bool is_open() const { return number_ >= 0; }

 private:
  int number_;
};

/// The device and the inode.
using FileIdentity = std::pair<dev_t, ino_t>;

/// Throws an Error that reads "PATH: CAUSE".
[[noreturn]] void fail_on(const std::filesystem::path& path, std::string_view cause);
/// The same, with errno's text as the cause.
[[noreturn]] void fail_on_errno(const std::filesystem::path& path);

/// Every member throws Error if the system refuses.
class InputFile {
 public:
  /// Opens a regular file.
  explicit InputFile(std::filesystem::path path);
  /// An empty temporary file that holds a copy of `path`, filled by `append`.
  static InputFile spool_for(std::filesystem::path path);
  /// The same, for contents that fit in memory.
  static InputFile in_memory(std::filesystem::path path);
  void append(std::string_view bytes);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] FileIdentity identity() const { return identity_; }
  [[nodiscard]] uint64_t size_bytes() const;

  /// Returns how many bytes it read, which is fewer only at the end of the file.
  size_t read_at(uint64_t offset, void* into, size_t size_bytes) const;
  [[nodiscard]] std::string text_at(uint64_t offset, size_t size_bytes) const;
  /// The first offset from `offset` on that isn't in a hole, or UINT64_MAX.
  [[nodiscard]] uint64_t next_data(uint64_t offset) const;
  /// Whether a traced process still holds the file.
  [[nodiscard]] bool has_writer() const;

  /// Asks whoever folds the log to leave the bytes [begin, end) alone, until `let_go` or the file's closing.
  /// Nothing happens where the file system has no locks, or after `release_descriptor`.
  void hold(uint64_t begin, uint64_t end = UINT64_MAX) const;
  void let_go(uint64_t begin, uint64_t end = UINT64_MAX) const;
  /// Whether another InputFile holds any of them.
  [[nodiscard]] bool is_held(uint64_t begin, uint64_t end) const;

  /// From now on, opens the file for each use. A folder may hold more logs than we may have descriptors.
  void release_descriptor();

 private:
  InputFile() = default;
  /// The descriptor to use, which `opened` owns if the file had to be opened again.
  int descriptor(Descriptor& opened) const;

  std::filesystem::path path_;
  FileIdentity identity_;
  Descriptor descriptor_;
  bool is_spool_ = false;
};

}  // namespace memlog
