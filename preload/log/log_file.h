// This process's hold on its run's log: opening it, growing it, and saying when that fails.
#pragma once

#include <atomic>
#include <span>

#include "log/placement.h"
#include "log/settings.h"
#include "os/bus_mask.h"
#include "os/hidden_descriptor.h"

namespace memlog::log {

/// For fields of the mapped file, which other processes change too.
template <class Value>
std::atomic_ref<Value> shared(Value& field) {
  return std::atomic_ref<Value>(field);
}

class LogFile {
 public:
  /// Reads the settings, then joins the run that started this process or starts one. False if this process
  /// is not to be traced, or can't be, which it has then said. With a `given` descriptor, the run starts in
  /// that.
  bool open(char** environment, Settings& settings, format::StampSource stamp_source, int given = -1);

  /// In a forked child. False if it is not to be traced.
  bool follow_fork();

  /// The log's descriptor, opened again if the program has closed it, or negative. A vfork child passes
  /// false.
  int descriptor(bool remember = true);

  /// Zeroed, mapped room for a chunk of about `wanted_bytes` and at least `needed_bytes`. Empty after a loss.
  std::span<uint8_t> claim(size_t needed_bytes, size_t wanted_bytes);

  /// Reports a log that has been deleted, replaced or truncated.
  void check_still_there();

  /// Marks the log incomplete, says so once for the run, and calls on_loss. `result` is a negative errno.
  void lose(format::Loss loss, long result = 0);
  [[nodiscard]] bool has_failed() const { return has_failed_.load(std::memory_order_relaxed); }
  void (*on_loss)() = nullptr;

  /// The mapped header, for the fields that change.
  [[nodiscard]] format::FileHeader& header() const { return *header_; }
  /// It is used outside events too, where the thread may still have SIGBUS blocked.
  [[nodiscard]] format::Board& board() const {
    os::open_bus();
    return reinterpret_cast<FirstBlock*>(header_)->board;
  }
  /// A private copy, for those that don't: it outlasts damage to the file.
  [[nodiscard]] const format::FileHeader& run() const { return block_.header; }
  os::HiddenDescriptor& hidden_descriptor() { return descriptor_; }

 private:
  void describe_run(const Settings& settings, format::StampSource stamp_source);
  bool start_run(const Settings& settings);
  bool start_run_in(int given);
  void finish_header();
  [[nodiscard]] bool is_creator() const;
  void tell_descendants_of_failure();
  bool move_to_own_file();
  int create();
  bool attach(int descriptor);
  bool is_intact(int descriptor) const;
  [[nodiscard]] bool leaves_disk_room(int descriptor, size_t size_bytes) const;

  FirstBlock block_{};
  format::FileHeader* header_ = nullptr;
  os::HiddenDescriptor descriptor_{os::HiddenDescriptor::Across::exec};
  os::Path path_;
  os::Path pattern_;
  bool guards_disk_ = false;
  std::atomic<bool> has_failed_ = false;  // Orders nothing: a thread that misses it fails by itself.
};

extern LogFile file;

}  // namespace memlog::log
