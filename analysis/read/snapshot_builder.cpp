#include "read/snapshot_builder.h"

#include <algorithm>

#include "read/limits.h"

namespace memlog {
namespace {

/// Above the registers' made-up places, and low enough to add any size to.
constexpr uint64_t end_of_places = 2 * format::first_register_place;

}  // namespace

SnapshotBuilder::SnapshotBuilder(ProcessId process, Duration time, const format::SnapshotBegin& begin) {
  snapshot_->process = process;
  snapshot_->number = static_cast<uint32_t>(begin.number);
  snapshot_->time = time;
  snapshot_->cause =
      static_cast<SnapshotCause>(std::min(begin.cause, static_cast<uint64_t>(SnapshotCause::outside)));
  snapshot_->gaps = static_cast<uint32_t>(begin.gaps);
  snapshot_->name = begin.name;
}

bool SnapshotBuilder::add(HeapSnapshot::LoadedModule module) {
  std::vector<HeapSnapshot::LoadedModule>& modules = snapshot_->modules;
  if (module.end < module.start || (!modules.empty() && module.start < modules.back().end)) return false;
  modules.push_back(module);
  return true;
}

bool SnapshotBuilder::add(const format::SnapshotRegion& region) {
  std::vector<HeapSnapshot::Region>& regions = snapshot_->regions;
  if (region.start >= end_of_places || region.size_bytes == 0 || region.size_bytes > limits::max_size_bytes ||
      (!regions.empty() && region.start < regions.back().end))
    return false;
  // One of a later release's kinds is taken for a root, which can hide a leak but never makes one up.
  const bool is_known = region.region_kind <= static_cast<uint64_t>(RegionKind::tracer);
  regions.push_back({region.start, region.start + region.size_bytes,
                     is_known ? static_cast<RegionKind>(region.region_kind) : RegionKind::mapping,
                     static_cast<uint32_t>(region.tid), std::string(region.name)});
  ++record_count_;
  return true;
}

bool SnapshotBuilder::add(const format::SnapshotWords& words) {
  if (words.words.size() > format::max_words_bytes || words.base_place % sizeof(uint64_t) != 0) return false;
  HeapSnapshot::Words run{words.base_place,
                          std::string(words.words.size() + format::WordCoder::room_bytes, '\0')};
  std::ranges::copy(words.words, run.coded.begin());

  format::WordCoder coder{.place = run.base_place};
  const auto* at = reinterpret_cast<const uint8_t*>(run.coded.data());
  const uint8_t* const end = at + words.words.size();
  uint64_t next_place = next_place_;
  uint64_t count = 0;
  for (uint64_t value = 0; at < end; ++count) {
    at = coder.get(at, value);
    if (at == nullptr || at > end || coder.place < next_place || coder.place >= end_of_places) return false;
    next_place = coder.place + 1;
  }
  next_place_ = next_place;
  snapshot_->word_count += count;
  snapshot_->words.push_back(std::move(run));
  ++record_count_;
  return true;
}

bool SnapshotBuilder::add(const format::Residency& residency) {
  snapshot_->residency += residency.bytes;
  return true;
}

std::shared_ptr<HeapSnapshot> SnapshotBuilder::finish(const format::SnapshotEnd& end) {
  snapshot_->gaps |=
      static_cast<uint32_t>(end.gaps) | (end.record_count != record_count_ ? format::gap_cut_off : 0U);
  snapshot_->stood_still = Duration(std::min(end.still_ns, limits::max_time_ns));
  if ((snapshot_->gaps & format::gap_cut_off) != 0) {
    snapshot_->words = {};
    snapshot_->word_count = 0;
    snapshot_->residency = {};
  }
  return std::move(snapshot_);
}

}  // namespace memlog
