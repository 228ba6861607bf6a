#include "read/trace/stream_reader.h"

#include <algorithm>
#include <cstring>

#include "read/limits.h"
#include "read/trace/skim.h"

namespace memlog {
namespace {

bool is_short(uint8_t first) { return format::is_short_allocation(first) || format::is_short_free(first); }

/// As format::get_varint. Whether a stamp's step takes one byte or two is too hard to predict for a branch.
[[gnu::always_inline]] inline const uint8_t* get_step(const uint8_t* at, const uint8_t* end, uint64_t& step) {
  if (at + 2 > end || (at[0] & at[1]) >= 0x80) [[unlikely]]
    return format::get_varint(at, end, step);
  const uint64_t has_more = at[0] >> 7;
  step = (at[0] & 0x7fU) | (uint64_t{at[1]} << 7 & -has_more);
  return at + 1 + has_more;
}

}  // namespace

StreamReader::StreamReader(const StreamChunks& stream, TracePass& pass)
    : stream_(stream),
      pass_(pass),
      process_(pass.processes.process(stream.process)),
      definitions_(pass.out.interner(), pass.latest_stacks[stream.process], pass.scripts_of(stream.process)),
      stamp_(stream.first_stamp) {}

StreamReader::Stop StreamReader::read(uint64_t stamp_limit) {
  Stop stop = Stop::at_time_limit;
  while (true) {
    if (has_ahead()) write_ahead(stamp_limit);
    if (has_ahead()) return Stop::at_stamp_limit;
    const bool has_record = find_record();
    if (!has_record || next_stamp() > stamp_limit) {
      // A process that has done nothing but start has started all the same.
      if (process_.is_described && !process_.has_started && !get_ready()) break;
      stop = has_record ? Stop::at_stamp_limit : Stop::at_end;
      break;
    }
    if (!is_short(*at_)) {
      if (!read_general()) break;
    } else if (!is_ready_ && !get_ready()) {
      break;
    } else if (pass_.out.is_skimming()) {
      // The coder falls behind, which does no harm: a pass never stops skimming.
      at_ = skip_short_records(at_, end_, is_stamped_, stamp_);
      if (at_ == nullptr) abandon_chunk();
      // Whatever comes next, the stream's end included, must wait for the last record's turn.
      if (stamp_ > stamp_limit) return Stop::at_stamp_limit;
    } else if (is_stamped_) {
      decode_ahead(stamp_limit);
    } else {
      write_unstamped();
    }
  }
  if (stop == Stop::at_end && !pass_.index.is_live()) cut_snapshot_off();
  // Thousands of streams may be opened only to find that their turn is far off.
  if (stop == Stop::at_end || !was_ever_ready_) release_chunk();
  return stop;
}

bool StreamReader::find_record() {
  while (at_ >= end_ || *at_ == 0) {
    if (at_ == nullptr) {
      load_chunk();
      continue;
    }
    const bool is_last = chunk_number_ + 1 == stream_.chunks.size();
    if (is_last && pass_.index.is_live()) return false;
    if (at_ < end_ && chunk_.has_records_beyond(at_)) abandon_chunk();
    if (is_last) return false;
    ++chunk_number_;
    at_ = end_ = nullptr;
    position_.reset();
    if (pass_.out.is_skimming()) skip_routine_chunks();
  }
  return true;
}

void StreamReader::load_chunk() {
  const ChunkPlace& place = stream_.chunks[chunk_number_];
  chunk_.load(pass_.file, place);
  if (!position_) {
    is_abandoned_ = false;
    if (!start_chunk(place)) abandon_chunk();
  }
  auto record_bytes = static_cast<size_t>(chunk_.end() - chunk_.begin());
  if (pass_.index.is_live() && chunk_number_ + 1 == stream_.chunks.size()) {
    record_bytes = std::min(record_bytes, stream_.tail.record_bytes);
  }
  end_ = chunk_.begin() + record_bytes;
  at_ = is_abandoned_ ? end_ : chunk_.begin() + std::min(position_.value_or(0), record_bytes);
}

bool StreamReader::start_chunk(const ChunkPlace& place) {
  pass_.out.count_read(place.size_bytes);
  pass_.begun_bytes += place.size_bytes;
  const format::ChunkHeader& header = chunk_.header();
  if (header.stream != stream_.serial || header.sequence != place.sequence) return false;
  if (header.checksum != header.expected_checksum() || place.sequence < next_sequence_) return false;
  if (place.sequence > next_sequence_) {
    pass_.damage.add(UINT64_MAX, place.sequence - next_sequence_);
    cut_snapshot_off();
  }
  next_sequence_ = uint64_t{place.sequence} + 1;
  if (chunk_.has_broken_seal()) return false;
  if (header.time_ns > limits::max_time_ns) throw limits::too_late();

  coder_ = {};
  stamp_ = header.stamp;
  awaited_stamp_ = 0;
  time_ns_ = header.time_ns;
  thread_serial_ = header.thread;
  scope_ = NameId::none;
  is_stamped_ = is_ready_ = false;
  definitions_.start_chunk();
  return true;
}

void StreamReader::check_resumed_chunk(uint32_t sequence) {
  if (stream_.chunks.front().sequence != sequence) {
    next_sequence_ = sequence;
    position_.reset();
    return;
  }
  load_chunk();
  if (!is_abandoned_ && chunk_.has_broken_seal()) abandon_chunk();
  release_chunk();
}

void StreamReader::abandon_chunk() {
  // The last record of a file that is cut off is incomplete, not damaged.
  if (!chunk_.is_cut_off() || chunk_.has_broken_seal())
    pass_.damage.add(stream_.chunks[chunk_number_].offset);
  is_abandoned_ = true;
  at_ = end_;
  cut_snapshot_off();
}

void StreamReader::cut_snapshot_off() {
  if (snapshot_ && !process_.has_ended) pass_.out.push_snapshot(thread_, snapshot_->cut_off());
  snapshot_.reset();
}

void StreamReader::release_chunk() {
  if (at_ == nullptr) return;
  position_ = static_cast<size_t>(at_ - chunk_.begin());
  at_ = end_ = nullptr;
  chunk_.release();
}

bool StreamReader::reach_time(uint64_t time_ns) {
  if (time_ns > pass_.time_limit_ns || pass_.begun_bytes >= pass_.byte_limit) {
    pass_.next_time_ns = time_ns;
    return false;
  }
  time_ns_ = time_ns;
  pass_.processes.reach_time(process_, time_ns);
  return true;
}

bool StreamReader::get_ready() {
  if (!reach_time(time_ns_)) return false;
  thread_ = pass_.processes.thread(process_, thread_serial_);
  pass_.processes.start(process_, thread_);
  is_ready_ = was_ever_ready_ = true;
  return true;
}

[[gnu::always_inline]] inline const uint8_t* StreamReader::decode_short(const uint8_t* at,
                                                                        format::HeapCoder& coder,
                                                                        Event& event) {
  const uint8_t first = *at;
  if (format::is_short_allocation(first)) {
    at = coder.get_allocation(first, at + 1);
    event = {coder.address, coder.size_bytes, definitions_.site(coder.stack, scope_), thread_,
             EventKind::allocate};
  } else {
    at = coder.get_free(first, at + 1);
    event = {coder.address, 0, SiteId::unknown, thread_, EventKind::free};
  }
  return at;
}

// The loops below work on copies of the members, which the compiler can then keep in registers.

void StreamReader::write_unstamped() {
  const std::span<Event> room = pass_.out.room();
  Event* event = room.data();
  const Event* const room_end = event + room.size();
  format::HeapCoder coder = coder_;
  const uint8_t* at = at_;
  const uint8_t* const end = end_;
  do {
    at = decode_short(at, coder, *event++);
  } while (event != room_end && at < end && is_short(*at));
  coder_ = coder;
  at_ = at;
  pass_.out.commit(at > end ? event - 1 : event);
  if (at > end) abandon_chunk();
}

void StreamReader::decode_ahead(uint64_t stamp_limit) {
  format::HeapCoder coder = coder_;
  const uint8_t* at = at_;
  const uint8_t* const end = end_;
  uint64_t stamp = stamp_;
  size_t count = 0;
  do {
    const uint8_t* const start = at;
    const format::HeapCoder before = coder;
    at = decode_short(at, coder, ahead_[count]);
    uint64_t step = 0;
    at = get_step(at, end, step);
    if (at == nullptr) break;
    // Its stack may be defined by a record of another stream that the merge is yet to reach.
    if (format::is_short_allocation(*start) && !definitions_.knows_stack(coder.stack) &&
        stamp + step > stamp_limit) [[unlikely]] {
      awaited_stamp_ = stamp + step;
      coder = before;
      at = start;
      break;
    }
    ahead_stamps_[count++] = stamp += step;
  } while (count != ahead_room && at < end && is_short(*at));
  coder_ = coder;
  stamp_ = stamp;
  at_ = at;
  ahead_next_ = 0;
  ahead_count_ = count;
  if (at == nullptr) abandon_chunk();
}

void StreamReader::write_ahead(uint64_t stamp_limit) {
  size_t next = ahead_next_;
  for (; next != ahead_count_ && ahead_stamps_[next] <= stamp_limit; ++next) pass_.out.push(ahead_[next]);
  ahead_next_ = next;
}

void StreamReader::interleave(StreamReader& first, StreamReader& second, uint64_t stamp_limit) {
  EventWriter& out = first.pass_.out;
  const std::span<Event> room = out.room();
  Event* event = room.data();
  const Event* const room_end = event + room.size();
  size_t i = first.ahead_next_;
  size_t j = second.ahead_next_;
  const size_t first_count = first.ahead_count_;
  const size_t second_count = second.ahead_count_;
  const std::array events{first.ahead_.data(), second.ahead_.data()};
  // Which stream comes next is as good as random, so it is arithmetic and not a branch.
  while (i != first_count && j != second_count && event != room_end) {
    const uint64_t first_stamp = first.ahead_stamps_[i];
    const uint64_t second_stamp = second.ahead_stamps_[j];
    if (std::min(first_stamp, second_stamp) > stamp_limit) break;
    const auto from_second = static_cast<size_t>(second_stamp < first_stamp);
    std::memcpy(event++, events[from_second] + (i ^ ((i ^ j) & -from_second)), sizeof(Event));
    i += 1 - from_second;
    j += from_second;
  }
  first.ahead_next_ = i;
  second.ahead_next_ = j;
  out.commit(event);
}

}  // namespace memlog
