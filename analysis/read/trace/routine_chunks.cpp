// A pass that skims leaves unread the chunks that their writer has marked as routine.
//
// Their time marks still matter in one way: a process starts and ends at the latest time of any stream. So a
// chunk is skipped only if nothing but routine happens in other streams until its end.
#include <algorithm>

#include "read/limits.h"
#include "read/trace/skim.h"
#include "read/trace/stream_reader.h"

namespace memlog {

void StreamReader::skip_routine_chunks() {
  const std::vector<ChunkPlace>& chunks = stream_.chunks;
  if (!chunks[chunk_number_].is_routine || !process_.has_started) return;
  const uint64_t stamp_limit = std::min(pass_.others_routine_until(*this), pass_.index.stamp_limit());
  for (; chunk_number_ + 1 < chunks.size(); ++chunk_number_, ++next_sequence_) {
    const ChunkPlace& chunk = chunks[chunk_number_];
    const ChunkPlace& next = chunks[chunk_number_ + 1];
    const bool has_gap = chunk.sequence != next_sequence_ || next.sequence != next_sequence_ + 1;
    if (!chunk.is_routine || has_gap || next.stamp >= stamp_limit || next.time_ns > limits::max_time_ns ||
        !reach_time(next.time_ns))
      return;
    pass_.out.count_read(chunk.size_bytes);
  }
}

uint64_t StreamReader::routine_until() {
  if (routine_until_ <= next_stamp()) routine_until_ = at_ == nullptr ? next_stamp() : look_ahead();
  return routine_until_;
}

uint64_t StreamReader::look_ahead() const {
  const auto chunk = stream_.chunks.begin() + static_cast<ptrdiff_t>(chunk_number_);
  const auto last = stream_.chunks.end() - 1;
  // Its first event starts a process, whatever that is.
  if (!process_.has_started) return next_stamp();
  uint64_t stamp = stamp_;
  bool is_stamped = is_stamped_;
  for (const uint8_t* at = at_; !chunk->is_routine;) {
    at = skip_short_records(at, end_, is_stamped, stamp);
    if (at == nullptr) return stamp;
    if (at >= end_ || *at == 0) break;
    const RecordBody body = body_of(at, end_);
    if (body.end == nullptr || !format::is_routine(*at)) return stamp;
    uint64_t first_field = 0;
    format::get_varint(body.begin, body.end, first_field);
    if (*at == format::Stamp::kind) stamp += first_field;
    if (*at == format::StampMode::kind) is_stamped = first_field != 0;
    at = body.end;
  }
  if (chunk == last) return stamp;
  return std::find_if(chunk + 1, last, [](const ChunkPlace& later) { return !later.is_routine; })->stamp;
}

}  // namespace memlog
