// Another process, as /proc shows it: its status, its threads, its mappings and its memory.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "format/patching.h"
#include "launcher/failure.h"
#include "read/input_file.h"

namespace memlog::launcher {

namespace patching = format::patching;
using patching::Range;

/// Why a process can't be attached to or patched, as the end of a sentence about it.
struct Obstacle : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// The process has ended, or has begun to run another program.
struct Vanished : Obstacle {
  Vanished() : Obstacle("it has ended") {}
};

/// The lines of /proc/ID/status. None if there is no such process or thread.
class TaskStatus {
 public:
  explicit TaskStatus(pid_t id);

  [[nodiscard]] bool exists() const { return !fields_.empty(); }
  [[nodiscard]] bool is_alive() const {
    return exists() && text("State")[0] != 'Z' && text("State")[0] != 'X';
  }
  [[nodiscard]] std::string text(const std::string& name) const;
  [[nodiscard]] std::vector<int64_t> numbers(const std::string& name) const;
  /// The last of them, or 0.
  [[nodiscard]] int64_t number(const std::string& name) const;

 private:
  std::map<std::string, std::string> fields_;
};

/// The first thread comes first, even if it has ended.
std::vector<pid_t> threads_of(pid_t pid);

/// One through which /proc still shows the process. Throws Vanished.
pid_t living_thread_of(pid_t pid);

struct Mapping {
  Range range;
  std::string permissions;
  uint64_t offset;
  uint64_t inode;
  std::string path;

  [[nodiscard]] uintptr_t end() const { return range.start + range.size_bytes; }
};

/// In ascending order.
std::vector<Mapping> mappings_of(pid_t tid);

/// It stays with the program that the process was running when it was opened. Writes ignore protection.
class Memory {
 public:
  explicit Memory(Descriptor file) : file_(std::move(file)) {}
  /// Throws Obstacle, with the errno kept.
  static Memory of(pid_t tid);

  /// As much as is mapped. Throws Vanished.
  [[nodiscard]] std::string read_up_to(uintptr_t address, size_t size_bytes) const;

  template <class Value>
  [[nodiscard]] std::vector<Value> read_array(uintptr_t address, size_t count) const {
    const std::string bytes = read_all(address, count * sizeof(Value));
    std::vector<Value> values(count);
    bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    return values;
  }
  /// These throw Obstacle if some of it is not mapped.
  template <class Value>
  [[nodiscard]] Value read(uintptr_t address) const {
    return read_array<Value>(address, 1)[0];
  }
  [[nodiscard]] std::string read_all(uintptr_t address, size_t size_bytes) const;
  void write(uintptr_t address, std::string_view bytes) const;

  /// Throws Vanished unless the process is still running that program.
  void require_alive() const { (void)read_up_to(0, 1); }

 private:
  Descriptor file_;
};

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

inline uintptr_t address_of(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

/// Throws Obstacle or Vanished.
Descriptor open_pidfd(pid_t pid);

/// The process's own open file, as dup would give it.
Descriptor copy_descriptor(pid_t pid, pid_t tid, int number);

}  // namespace memlog::launcher
