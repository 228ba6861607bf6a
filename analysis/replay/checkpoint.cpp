// Saving a live heap, and going on from what was saved. Each `load` mirrors the `save` above it.
#include "replay/checkpoint.h"

#include "read/limits.h"
#include "replay/live_heap.h"

namespace memlog {
namespace {

void save(const BlockTable& table, CheckpointWriter& out) {
  uint64_t previous = 0;
  table.for_each([&](uint64_t address, const LiveBlock& block) {
    out.put(true, format::zigzag(address - previous), block.size_bytes, block.site, block.thread,
            block.birth);
    previous = address;
  });
  out.put(false);
}

void load(BlockTable& table, CheckpointReader& in, const Catalog& catalog) {
  for (uint64_t address = 0; in.get<bool>();) {
    address += format::unzigzag(in.get());
    const LiveBlock block{in.get_below(limits::max_size_bytes + 1),
                          in.get_below<SiteId>(catalog.sites.size()),
                          in.get_below<ThreadId>(catalog.threads.size()), in.get<uint32_t>()};
    CheckpointReader::require(table.insert(address, block));
  }
}

Duration load_time(CheckpointReader& in) { return Duration(in.get_below(INT64_MAX / 2 + 1)); }

void save(const ProcessHistory& history, CheckpointWriter& out) {
  out.put(history.start.count(), history.allocates_by_tag, history.frees_by_tag, history.end.has_value());
  if (history.end) out.put(history.end->count());
}

void load(ProcessHistory& history, CheckpointReader& in) {
  history.start = load_time(in);
  history.allocates_by_tag = in.get<bool>();
  history.frees_by_tag = in.get<bool>();
  if (in.get<bool>()) history.end = load_time(in);
}

}  // namespace

std::string LiveHeap::save() const {
  CheckpointWriter out;
  out.put(options_.matches_sizes, now_.count(), birth_, unspent_bytes_, follows_blocks_);
  out.put(contents_.pools, contents_.spans, contents_.cpu_samples);
  out.put(processes_.size());
  for (const ProcessState& process : processes_) {
    out.put(process.pauses, process.sample_bytes, process.rss_bytes, &process == departing_,
            process.is_ignored);
    memlog::save(process.history, out);
    for (const BlockTable& table : process.blocks) memlog::save(table, out);
    process.mappings.save(out);
    process.balances.save(out);
  }
  out.put(threads_.size());
  for (const ThreadState& thread : threads_) {
    const Backing backing = thread.next_backing.value_or(Backing{});
    out.put(thread.next_backing.has_value(), backing.object, backing.offset, backing.is_reserved);
    for (const Latest& latest : thread.latest) out.put(latest.key, latest.pauses, latest.site);
  }
  return std::move(out).bytes();
}

void LiveHeap::resume(std::string_view checkpoint) {
  take_in_catalog();
  CheckpointReader in(checkpoint);
  CheckpointReader::require(in.get<bool>() == options_.matches_sizes);
  now_ = load_time(in);
  birth_ = in.get<uint32_t>();
  unspent_bytes_ = in.get_below(uint64_t{INT64_MAX} + 1);
  follows_blocks_ = in.get<bool>();
  contents_ = {in.get<bool>(), in.get<bool>(), in.get<bool>()};
  const size_t process_count = in.get_below(processes_.size() + 1);
  for (size_t index = 0; index < process_count; ++index) {
    ProcessState& process = processes_[index];
    process.pauses = in.get<uint32_t>();
    process.sample_bytes = in.get();
    has_samples_ |= process.sample_bytes != 0;
    process.rss_bytes = in.get();
    if (in.get<bool>()) departing_ = &process;
    process.is_ignored = in.get<bool>();
    load(process.history, in);
    for (BlockTable& table : process.blocks) load(table, in, catalog_);
    process.mappings.load(in, catalog_);
    process.balances.load(in, catalog_);
  }
  for (ThreadState& thread : std::span(threads_).first(in.get_below(threads_.size() + 1))) {
    const bool has_backing = in.get<bool>();
    const Backing backing{in.get(), in.get(), in.get<bool>()};
    if (has_backing) thread.next_backing = backing;
    for (Latest& latest : thread.latest) latest = {in.get(), in.get<uint32_t>(), in.get<SiteId>()};
  }
  CheckpointReader::require(in.is_at_end());
}

}  // namespace memlog
