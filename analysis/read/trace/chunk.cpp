#include "read/trace/chunk.h"

#include <algorithm>
#include <cstring>

#include "format/record_coding.h"

namespace memlog {

bool is_valid(const format::ChunkHeader& chunk) {
  return chunk.magic == format::chunk_magic && chunk.checksum == chunk.expected_checksum() &&
         chunk.size_bytes != 0 && chunk.size_bytes % format::block_bytes == 0 &&
         chunk.size_bytes <= format::max_chunk_bytes;
}

uint64_t next_block_with_data(const InputFile& file, uint64_t offset) {
  using format::block_bytes;
  return std::max(offset + block_bytes, file.next_data(offset + block_bytes) / block_bytes * block_bytes);
}

void Chunk::load(const InputFile& file, const ChunkPlace& place) {
  bytes_.resize(std::max(bytes_.size(), place.size_bytes + format::short_record_room_bytes));
  const size_t size_bytes =
      std::max(file.read_at(place.offset, bytes_.data(), place.size_bytes), sizeof header_);
  std::memset(bytes_.data() + size_bytes, 0, format::short_record_room_bytes);
  std::memcpy(&header_, bytes_.data(), sizeof header_);
  record_bytes_ = size_bytes - sizeof header_;
  is_cut_off_ = size_bytes < place.size_bytes;
}

bool Chunk::has_broken_seal() const {
  if (header_.seal.record_bytes > record_bytes_) return !is_cut_off_;
  return format::checksum_of(begin(), header_.seal.record_bytes) != header_.seal.checksum;
}

bool Chunk::is_sealed(const uint8_t* at) const {
  return header_.seal.record_bytes <= record_bytes_ && at < begin() + header_.seal.record_bytes;
}

bool Chunk::has_records_beyond(const uint8_t* at) const {
  // The longest record that the tracer writes is a Stack with the most frames.
  constexpr ptrdiff_t unfinished_bytes = ptrdiff_t{format::max_stack_frames + 8} * format::max_varint_bytes;
  if (end() - at <= unfinished_bytes) return false;
  at += unfinished_bytes;
  return *at != 0 || std::memcmp(at, at + 1, static_cast<size_t>(end() - at - 1)) != 0;
}

RecordBody body_of(const uint8_t* at, const uint8_t* end) {
  uint64_t size_bytes = 0;
  at = format::get_varint(at + 1, end, size_bytes);
  if (at == nullptr || size_bytes > static_cast<uint64_t>(end - at)) return {};
  return {at, at + size_bytes};
}

ChunkEnd find_end(const Chunk& chunk) {
  ChunkEnd found{0, chunk.header().stamp, chunk.header().time_ns};
  format::HeapCoder coder;
  bool stamped = false;
  for (const uint8_t* at = chunk.begin(); at < chunk.end() && *at != 0;) {
    const uint8_t first = *at;
    uint64_t value = 0;
    if (format::is_short_allocation(first) || format::is_short_free(first)) {
      at = format::is_short_free(first) ? coder.get_free(first, at + 1) : coder.get_allocation(first, at + 1);
      if (stamped) at = format::get_varint(at, chunk.end(), value);
      if (at == nullptr || at > chunk.end()) break;
      found.stamp += value;
    } else {
      const RecordBody body = body_of(at, chunk.end());
      if (body.end == nullptr) break;
      // What matters here is each record's first field.
      format::get_varint(body.begin, body.end, value);
      switch (first) {
        case format::Stamp::kind: found.stamp += value; break;
        case format::StampMode::kind: stamped = value != 0; break;
        case format::Time::kind:
        case format::ScopeBegin::kind:
        case format::FunctionBegin::kind:
        case format::SpanEnd::kind: found.time_ns += value; break;
        default: break;
      }
      at = body.end;
    }
    found.record_bytes = static_cast<size_t>(at - chunk.begin());
  }
  return found;
}

std::optional<format::Process> find_process_record(std::span<const uint8_t> records) {
  const uint8_t* const end = records.data() + records.size();
  for (const uint8_t* at = records.data(); at != nullptr && at < end;) {
    if (*at == 0 || format::is_short_allocation(*at) || format::is_short_free(*at)) break;
    const RecordBody body = body_of(at, end);
    format::Process process{};
    if (*at == format::Process::kind && body.end != nullptr && get_body(body.begin, body.end, process))
      return process;
    at = body.end;
  }
  return std::nullopt;
}

}  // namespace memlog
