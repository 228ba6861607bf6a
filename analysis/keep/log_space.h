// The room in a log of bounded size: what is free, and handing it to the writers and to new checkpoints.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "format/spare_room.h"
#include "read/input_file.h"

namespace memlog::keep {

/// Whenever this process is killed, the log has a whole checkpoint and every chunk after it. Members throw
/// Error.
class LogSpace {
 public:
  /// `log` must outlast it.
  LogSpace(const InputFile& log, uint64_t keep_bytes);
  ~LogSpace();
  LogSpace(const LogSpace&) = delete;
  LogSpace& operator=(const LogSpace&) = delete;

  [[nodiscard]] const format::FileHeader& header() const { return *header_; }
  /// By chunks other than the checkpoint's, and other than those that wait only for a reader.
  [[nodiscard]] uint64_t detail_bytes() const;
  [[nodiscard]] uint64_t checkpoint_bytes() const { return checkpoint_bytes_; }
  [[nodiscard]] bool is_deleted() const;

  /// Makes it the log's checkpoint, and frees the chunks that it stands for.
  void replace_checkpoint(std::string_view contents);
  /// To be called often: frees what readers have let go of, and offers free room to the writers.
  void tidy();

 private:
  format::CheckpointName write(std::string_view contents);
  void find_folded_chunks();
  void wipe(const std::vector<format::Room>& neighbours);
  [[nodiscard]] bool punch(format::Room room) const;
  void punch_again(format::Room room) const;
  void add_free(format::Room room);
  void offer();

  const InputFile& log_;
  Descriptor file_;
  format::FileHeader* header_ = nullptr;
  format::Board* board_ = nullptr;
  uint64_t checkpoint_bytes_ = 0;
  uint64_t idle_bytes_ = 0;            ///< Folded or free, and not on offer.
  std::vector<format::Room> folded_;   ///< In the file's order.
  std::map<uint64_t, uint64_t> free_;  ///< Ends, by their starts.
};

}  // namespace memlog::keep
