#include "read/trace/stream_merge.h"

#include <algorithm>

#include "read/trace/handover.h"

namespace memlog {

StreamMerge::StreamMerge(const InputFile& file, const ChunkIndex& index, EventWriter& out,
                         PerfMaps& perf_maps)
    : pass_{file, index, out, perf_maps}, is_in_checkpoint_(index.checkpoint() != nullptr) {
  pass_.others_routine_until = [this](const StreamReader& asker) {
    uint64_t stamp = UINT64_MAX;
    for (const Turn& turn : turns_) {
      StreamReader* reader = readers_[turn.stream].get();
      if (reader != &asker) stamp = std::min(stamp, reader != nullptr ? reader->routine_until() : turn.stamp);
    }
    return stamp;
  };
}

StreamMerge::~StreamMerge() = default;

std::optional<uint64_t> StreamMerge::read_checkpoint_until(uint64_t limit_ns) {
  try {
    if (!checkpoint_) checkpoint_ = std::make_unique<CheckpointReader>(*pass_.index.checkpoint(), pass_.out);
    if (const std::optional<uint64_t> next_ns = checkpoint_->read_until(limit_ns)) return next_ns;
    Handover::resume(*this, checkpoint_->state());
  } catch (const packed::Unreadable&) {
    fail_on(pass_.file.path(), "its checkpoint is damaged");
  }
  checkpoint_.reset();
  is_in_checkpoint_ = false;
  take_in_streams();
  return std::nullopt;
}

void StreamMerge::take_in_streams() {
  if (is_in_checkpoint_) return;
  const auto& streams = pass_.index.streams();
  readers_.resize(streams.size());
  turns_.clear();
  for (const StreamChunks& stream : streams) pass_.processes.process(stream.process).unread_streams = 0;
  for (size_t i = 0; i < streams.size(); ++i) {
    ++pass_.processes.process(streams[i].process).unread_streams;
    if (readers_[i]) readers_[i]->release_chunk();  // It may have grown.
    turns_.push_back({readers_[i] ? readers_[i]->next_stamp() : streams[i].first_stamp, i});
  }
  std::ranges::stable_sort(turns_, {}, &Turn::stamp);
}

void StreamMerge::sift_down(size_t place) {
  while (true) {
    size_t child = 2 * place + 1;
    child += static_cast<size_t>(stamp_at(child + 1) < stamp_at(child));
    if (stamp_at(child) >= stamp_at(place)) return;
    std::swap(turns_[place], turns_[child]);
    place = child;
  }
}

uint64_t StreamMerge::earliest_below(size_t place) const {
  return std::min(stamp_at(2 * place + 1), stamp_at(2 * place + 2));
}

// Threads that run at once take turns every event or two, far too often to go through the heap each time.
bool StreamMerge::interleave_first_two() {
  if (turns_.size() < 2) return false;
  const size_t place = stamp_at(2) < stamp_at(1) ? 2 : 1;
  StreamReader* first = readers_[turns_[0].stream].get();
  StreamReader* second = readers_[turns_[place].stream].get();
  if (first == nullptr || second == nullptr || !first->has_ahead() || !second->has_ahead()) return false;
  StreamReader::interleave(*first, *second,
                           std::min({stamp_at(3 - place), earliest_below(place), pass_.index.stamp_limit()}));
  turns_[0].stamp = first->next_stamp();
  turns_[place].stamp = second->next_stamp();
  sift_down(place);
  sift_down(0);
  return true;
}

void StreamMerge::finish_first() {
  const size_t stream = turns_[0].stream;
  turns_[0] = turns_.back();
  turns_.pop_back();
  if (!pass_.index.is_live()) readers_[stream].reset();
  ProcessTracker::Process& process = pass_.processes.process(pass_.index.streams()[stream].process);
  if (--process.unread_streams == 0 && !pass_.index.is_live()) pass_.latest_stacks.erase(process.serial);
  pass_.processes.end_if_over(process);
}

std::optional<uint64_t> StreamMerge::read_until(uint64_t limit_ns) {
  if (const auto next_ns = is_in_checkpoint_ ? read_checkpoint_until(limit_ns) : std::nullopt) return next_ns;
  pass_.time_limit_ns = limit_ns;
  const uint64_t stamp_limit = pass_.index.stamp_limit();
  while (!turns_.empty() && turns_[0].stamp <= stamp_limit) {
    if (interleave_first_two()) continue;
    auto& reader = readers_[turns_[0].stream];
    if (!reader) reader = std::make_unique<StreamReader>(pass_.index.streams()[turns_[0].stream], pass_);
    const StreamReader::Stop stop = reader->read(std::min(earliest_below(0), stamp_limit));
    turns_[0].stamp = reader->next_stamp();
    if (stop == StreamReader::Stop::at_end) finish_first();
    sift_down(0);
    if (stop == StreamReader::Stop::at_time_limit) return pass_.next_time_ns;
  }
  return std::nullopt;
}

}  // namespace memlog
