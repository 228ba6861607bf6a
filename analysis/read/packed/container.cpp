#include "read/packed/container.h"

#include <fmt/format.h>
#include <zstd_errors.h>

#include <cstring>
#include <new>
#include <utility>

#include "format/checksum.h"
#include "memlog/analysis/error.h"
#include "read/banner.h"
#include "read/limits.h"

namespace memlog::packed {
namespace {

/// 8 MiB, which a reader must hold. It spans several blocks, so a column can match its forerunners.
constexpr int window_log = 23;
constexpr int compression_level = 12;

constexpr size_t least_origin_bytes = offsetof(PackedOrigin, has_past);

struct PieceHeader {
  uint32_t size_bytes;
  uint32_t checksum;
};

template <class Value>
std::string_view bytes_of(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

size_t checked(size_t result) {
  if (ZSTD_isError(result) != 0) throw Error(std::string("can't compress: ") + ZSTD_getErrorName(result));
  return result;
}

}  // namespace

std::optional<PastOutline> PackedOrigin::past() const {
  if (has_past == 0) return std::nullopt;
  return PastOutline{Duration(std::min(past_until_ns, limits::max_time_ns)),
                     Duration(std::min(past_step_ns, limits::max_time_ns))};
}

void PackedOrigin::set_past(const std::optional<PastOutline>& past) {
  has_past = past ? 1 : 0;
  past_until_ns = past ? static_cast<uint64_t>(past->until.count()) : 0;
  past_step_ns = past ? static_cast<uint64_t>(past->step.count()) : 0;
}

void malformed() { throw Unreadable("is damaged"); }

void append_varint(std::string& to, uint64_t value) {
  for (; value >= 0x80; value >>= 7) to += static_cast<char>(value | 0x80);
  to += static_cast<char>(value);
}

void write_start(std::ostream& out, const PackedOrigin& origin) {
  out << banner;
  write_piece(out, bytes_of(origin).substr(0, origin.has_past != 0 ? sizeof origin : least_origin_bytes));
}

void write_piece(std::ostream& out, std::string_view bytes) {
  const PieceHeader header{static_cast<uint32_t>(bytes.size()),
                           format::checksum_of(bytes.data(), bytes.size())};
  out << bytes_of(header) << bytes;
}

Compressor::Compressor(std::ostream& out, Aim aim) : out_(out) {
  if (!context_) throw std::bad_alloc();
  if (aim == Aim::speed) {
    checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1));
    return;
  }
  checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, compression_level));
  checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_windowLog, window_log));
  checked(ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_enableLongDistanceMatching, 1));
}

void Compressor::compress(std::string_view bytes, ZSTD_EndDirective directive) {
  ZSTD_inBuffer input{bytes.data(), bytes.size(), 0};
  for (bool is_done = false; !is_done;) {
    ZSTD_outBuffer output{piece_.data(), piece_.size(), filled_bytes_};
    is_done = checked(ZSTD_compressStream2(context_.get(), &output, &input, directive)) == 0;
    filled_bytes_ = output.pos;
    if (filled_bytes_ == piece_.size() || (directive == ZSTD_e_end && filled_bytes_ > 0)) {
      write_piece(out_, {piece_.data(), std::exchange(filled_bytes_, 0)});
    }
  }
}

Decompressor::Decompressor(const InputFile& file)
    : file_(file), is_version_1_(version_in(file.text_at(0, banner.size()), banner_prefix) == 1) {
  read_piece();
  if (piece_.size() < least_origin_bytes) malformed();
  std::memcpy(&origin_, piece_.data(), std::min(piece_.size(), sizeof origin_));
}

void Decompressor::read_piece() {
  PieceHeader header{};
  const bool has_header = file_.read_at(offset_, &header, sizeof header) == sizeof header;
  const bool is_plausible = header.size_bytes != 0 && header.size_bytes <= max_piece_bytes;
  piece_ = file_.text_at(offset_ + sizeof header, is_plausible ? header.size_bytes : 0);
  if (!has_header || (is_plausible && piece_.size() < header.size_bytes)) {
    throw Unreadable(fmt::format("is cut off after {} bytes", file_.size_bytes()));
  }
  if (!is_plausible || format::checksum_of(piece_.data(), piece_.size()) != header.checksum) {
    throw Unreadable(fmt::format("is damaged at byte {}", offset_));
  }
  offset_ += sizeof header + piece_.size();
  piece_position_ = 0;
}

bool Decompressor::refill() {
  if (!context_) {
    context_.reset(ZSTD_createDCtx());
    if (!context_) throw std::bad_alloc();
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, window_log);
    plain_.resize(max_piece_bytes);
  }
  while (unread_.empty() && !has_ended_) {
    if (needs_piece_) read_piece();
    ZSTD_inBuffer input{piece_.data(), piece_.size(), piece_position_};
    ZSTD_outBuffer output{plain_.data(), plain_.size(), 0};
    const size_t result = ZSTD_decompressStream(context_.get(), &output, &input);
    if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation) throw std::bad_alloc();
    if (ZSTD_isError(result) != 0) malformed();
    piece_position_ = input.pos;
    needs_piece_ = input.pos == input.size && output.pos < output.size;
    has_ended_ = result == 0;
    unread_ = {plain_.data(), output.pos};
  }
  return !unread_.empty();
}

uint64_t Decompressor::varint() {
  uint64_t value = 0;
  for (unsigned shift = 0; shift < 64 && (!unread_.empty() || refill()); shift += 7) {
    const auto byte = static_cast<uint8_t>(unread_.front());
    unread_.remove_prefix(1);
    value |= uint64_t{byte & 0x7fU} << shift;
    if (byte < 0x80) return value;
  }
  malformed();
}

void Decompressor::read(std::string& into, uint64_t size_bytes) {
  into.clear();
  while (into.size() < size_bytes) {
    if (unread_.empty() && !refill()) malformed();
    const std::string_view part = unread_.substr(0, size_bytes - into.size());
    into += part;
    unread_.remove_prefix(part.size());
  }
}

void Decompressor::expect_end() {
  if (refill()) malformed();
  if (offset_ < file_.size_bytes()) throw Unreadable(fmt::format("has stray bytes from byte {} on", offset_));
}

}  // namespace memlog::packed
