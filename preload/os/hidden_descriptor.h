// A descriptor of the tracer's, kept out of the program's way.
#pragma once

#include <sys/types.h>

#include <atomic>

namespace memlog::os {

/// The numbers that an inherited descriptor may have, best first. They are high, so that the program's own
/// get the numbers they would have had, and spread, so that one fits under any limit.
inline constexpr int inherited_numbers[] = {1023, 1022, 1021, 511, 510, 253, 127, 126, 61, 31, 15};

/// Set in a process that is attached to. Its hidden descriptors then stay within the kernel's table of this
/// size, as growing that stalls a process with threads for tens of milliseconds, and no other program
/// inherits them.
inline constinit int descriptor_table_size = 0;

/// A close-on-exec copy with a high number, or -1.
int high_copy_of(int descriptor);

/// The hooks on close, dup2 and their kin spare it, but a raw system call can still close or replace it, so
/// it is checked before each use.
class HiddenDescriptor {
 public:
  enum class Across : bool { fork, exec };
  constexpr explicit HiddenDescriptor(Across survives) : survives_(survives) {}

  /// Takes over an open descriptor, and returns its new number. A previous one is closed.
  int adopt(int descriptor);

  /// The same for a descriptor that must be of the same file as before. Negative if it is not.
  /// `remember` is as for vacate.
  int adopt_again(int descriptor, bool remember = true);

  /// The number, or -1 if it is no longer the file that was adopted.
  [[nodiscard]] int get() const;

  [[nodiscard]] bool is(int descriptor) const {
    return descriptor >= 0 && descriptor == number_.load(std::memory_order_relaxed) && get() == descriptor;
  }

  /// Frees `descriptor` for the program, if this has it. A vfork child has its own descriptors but shares
  /// its parent's memory, so it passes false to `remember`.
  void vacate(int descriptor, bool remember);

  void close();

  /// While one exists, vacate waits, so that a number from get() can't become the program's in mid-use. Its
  /// thread must have signals blocked.
  class Use {
   public:
    explicit Use(HiddenDescriptor& descriptor) : count_(descriptor.use_count_) { ++count_; }
    ~Use() { --count_; }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    std::atomic<int>& count_;
  };
  /// In a forked child, which has none of its parent's other threads.
  void forget_uses() { use_count_ = 0; }

 private:
  [[nodiscard]] bool is_same_file(int descriptor) const;
  [[nodiscard]] int copy_out_of_the_way(int descriptor) const;

  Across survives_;
  // Sequentially consistent: either vacate sees a use, or the use sees the new number.
  std::atomic<int> number_{-1};
  std::atomic<int> use_count_{0};
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace memlog::os
