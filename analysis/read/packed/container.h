// A packed log's outer layer: a line of text, then checksummed pieces. The first piece is the PackedOrigin,
// and the others, joined, are one zstd stream that holds the preface and then the blocks of events.
#pragma once

#include <zstd.h>

#include <cstdint>
#include <memory>
#include <ostream>
#include <stdexcept>
#include <string>
#include <string_view>

#include "read/input_file.h"
#include "read/log_set.h"

namespace memlog::packed {

inline constexpr std::string_view banner_prefix = "memlog packed trace, format version ";
inline constexpr std::string_view banner =
    "memlog packed trace, format version 2. Read it with memlog-report.\n";
inline constexpr uint64_t version = 2;
inline constexpr size_t max_piece_bytes = size_t{64} << 10;

struct PackedOrigin {
  uint64_t run_id = 0;
  uint64_t creator_pid = 0;
  uint64_t start_realtime_ns = 0;
  uint64_t interval_ns = 0;
  uint64_t duration_ns = 0;
  // A PastOutline, stored only if there is one.
  uint64_t has_past = 0;
  uint64_t past_until_ns = 0;
  uint64_t past_step_ns = 0;

  [[nodiscard]] std::optional<PastOutline> past() const;
  void set_past(const std::optional<PastOutline>& past);
};

/// Nothing more can be read. The message continues "FILE ".
class Unreadable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};
/// For contents that make no sense, though their checksums are right.
[[noreturn]] void malformed();

void append_varint(std::string& to, uint64_t value);
/// Writes the banner and the first piece.
void write_start(std::ostream& out, const PackedOrigin& origin);
void write_piece(std::ostream& out, std::string_view bytes);

class Compressor {
 public:
  enum class Aim : uint8_t { size, speed };

  explicit Compressor(std::ostream& out, Aim aim = Aim::size);
  /// Each call's bytes get entropy tables of their own, and may match any that came before.
  void write(std::string_view bytes) { compress(bytes, ZSTD_e_flush); }
  void finish() { compress({}, ZSTD_e_end); }

 private:
  void compress(std::string_view bytes, ZSTD_EndDirective directive);

  std::ostream& out_;
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
  std::string piece_ = std::string(max_piece_bytes, '\0');
  size_t filled_bytes_ = 0;
};

/// Members throw Unreadable.
class Decompressor {
 public:
  explicit Decompressor(const InputFile& file);

  [[nodiscard]] const PackedOrigin& origin() const { return origin_; }
  [[nodiscard]] bool is_version_1() const { return is_version_1_; }
  /// How much of the file has been read.
  [[nodiscard]] uint64_t offset() const { return offset_; }

  uint64_t varint();
  /// Takes memory as the bytes arrive, never on the strength of `size_bytes`.
  void read(std::string& into, uint64_t size_bytes);
  /// Checks that the stream ends here, as it should.
  void expect_end();

 private:
  void read_piece();
  /// False at the stream's end.
  bool refill();

  const InputFile& file_;
  bool is_version_1_;
  uint64_t offset_ = banner.size();
  PackedOrigin origin_;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{nullptr, ZSTD_freeDCtx};
  std::string piece_;
  size_t piece_position_ = 0;
  std::string plain_;
  std::string_view unread_;  // Within plain_.
  bool needs_piece_ = true;
  bool has_ended_ = false;
};

}  // namespace memlog::packed
