// Every mapping that the tracer has made, in a table that any thread or signal handler may use without a
// lock.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <span>

namespace memlog::os {

/// It is unmapped when its last user releases it.
class OwnMapping {
 public:
  /// Zeroed memory that is not yet resident, or with a descriptor a part of that file. Null if there is no
  /// room.
  static OwnMapping* create(size_t size_bytes, int descriptor = -1, uint64_t offset = 0);

  /// One that is `wanted`, with the caller as one more user, or null.
  template <class Wanted>
  static OwnMapping* use(Wanted wanted) {
    for (OwnMapping& mapping : all()) {
      if (!wanted(mapping) || !mapping.add_user()) continue;
      // Its place in the table may have gone to another meanwhile.
      if (wanted(mapping)) return &mapping;
      mapping.release();
    }
    return nullptr;
  }

  /// For a caller that is a user of the mapping, if there is one.
  static OwnMapping* at(const void* address);

  /// Free places have no bytes.
  static std::span<OwnMapping> all();
  /// Without the retired ones.
  static uint32_t file_count();

  /// After mlockall(MCL_FUTURE), new mappings take some trouble to stay out of the program's RLIMIT_MEMLOCK.
  static void avoid_locking();

  /// In a forked child: unmaps the parts of the log that its parent's threads had, except where `retire` says
  /// that a hook may still touch them. Only the header stays in use.
  static void release_parents(const void* header);

  void release();

  [[nodiscard]] char* start() const { return start_.load(std::memory_order_relaxed); }
  [[nodiscard]] size_t size_bytes() const { return size_bytes_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_of_file() const { return is_of_file_.load(std::memory_order_relaxed); }

  [[nodiscard]] uint64_t offset() const { return offset_.load(std::memory_order_relaxed); }

  /// Whether a new user may have this part of the file from it.
  [[nodiscard]] bool has_part(uint64_t part_offset, size_t part_bytes) const {
    return is_current() && part_offset >= offset() && part_offset - offset() + part_bytes <= size_bytes();
  }
  /// From now on it gets no new user, and it outlasts forks.
  void retire() { is_retired_.store(true, std::memory_order_relaxed); }

 private:
  static constexpr uint32_t changing = UINT32_MAX;

  bool add_user();
  [[nodiscard]] bool is_current() const {
    return size_bytes() != 0 && is_of_file() && !is_retired_.load(std::memory_order_relaxed);
  }

  /// 0 for a free place. Each store that ends a change is a release, which pairs with the next user's
  /// acquire.
  std::atomic<uint32_t> user_count_;
  std::atomic<bool> is_of_file_;
  std::atomic<bool> is_retired_;
  std::atomic<char*> start_;
  std::atomic<size_t> size_bytes_;
  std::atomic<uint64_t> offset_;
};

}  // namespace memlog::os
