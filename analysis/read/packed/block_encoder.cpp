#include "read/packed/block_encoder.h"

#include <absl/container/flat_hash_map.h>

#include <utility>

#include "format/varint.h"
#include "read/packed/block.h"

namespace memlog::packed {

class BlockEncoder::State {
 public:
  State(const Catalog& catalog, Compressor& out)
      : catalog_(catalog), out_(out), heaps_(catalog.processes.size()), latest_(catalog.threads.size()) {}

  void add(const Event& event) {
    if (event.kind != EventKind::time && event.thread != thread_) {
      end_turn();
      thread_ = event.thread;
    }
    switch (event.kind) {
      case EventKind::allocate: add_allocation(event, 0); break;
      case EventKind::pool_allocate: add_allocation(event, in_pool); break;
      case EventKind::free: add_free(event, 0); break;
      case EventKind::pool_free: add_free(event, in_pool); break;
      case EventKind::allocate_by_tag: add_by_tag(event, allocate_by_tag); break;
      case EventKind::free_by_tag: add_by_tag(event, free_by_tag); break;
      case EventKind::time: add_time(event); break;
      default: add_other(event);
    }
    if (++block_events_ == events_per_block) write_block();
  }

  void finish() {
    if (block_events_ > 0) write_block();
    write_block();
  }

 private:
  struct Block {
    uint64_t size_bytes;
    uint64_t epoch;
    SiteId site;
    ThreadId owner;
  };
  using Blocks = absl::flat_hash_map<uint64_t, Block>;
  /// For the heap, and for pools.
  template <class Value>
  using ByKind = std::array<Value, 2>;

  Columns<std::string>::Lane& lane() { return columns_.lanes[index_of(thread_) % lane_count]; }
  ByKind<Blocks>& heap() { return heaps_[index_of(catalog_.threads[thread_].process)]; }

  void put_operation(unsigned operation) {
    lane().operations += static_cast<char>(operation);
    ++turn_length_;
  }

  void put_shape(SiteId site, uint64_t size_bytes) {
    if (shapes_.size() == max_shapes) shapes_.clear();
    const auto [shape, is_new] = shapes_.try_emplace({size_bytes, site}, shapes_.size() + 1);
    append_varint(lane().shapes, is_new ? 0 : shape->second);
    if (!is_new) return;
    append_varint(columns_.details, index_of(site));
    append_varint(columns_.details, size_bytes);
  }

  void put_free(uint64_t address, const Block& block, unsigned flags) {
    const bool is_latest = latest_[index_of(block.owner)][(flags & in_pool) / in_pool] == address;
    if (block.owner != thread_) {
      flags |= is_foreign;
      append_varint(lane().owners, index_of(block.owner));
    }
    put_operation(flags | (is_latest ? free_latest : free_earlier));
    if (is_latest) return;
    put_shape(block.site, block.size_bytes);
    append_varint(lane().ages, epoch_ - block.epoch);
  }

  void add_allocation(const Event& event, unsigned pool) {
    const Block block{event.value, epoch_, event.site, thread_};
    const auto [entry, is_new] = heap()[pool / in_pool].try_emplace(event.address, block);
    if (!is_new) put_free(event.address, std::exchange(entry->second, block), pool | is_overwritten);
    latest_[index_of(thread_)][pool / in_pool] = event.address;
    put_operation(allocate | pool);
    put_shape(event.site, event.value);
  }

  void add_free(const Event& event, unsigned pool) {
    Blocks& blocks = heap()[pool / in_pool];
    const auto entry = blocks.find(event.address);
    if (entry == blocks.end()) return put_operation(free_unknown | pool);
    put_free(event.address, entry->second, pool);
    blocks.erase(entry);
  }

  void add_by_tag(const Event& event, Operation operation) {
    put_operation(operation);
    put_shape(event.site, event.value);
  }

  void add_time(const Event& event) {
    put_operation(time);
    append_varint(columns_.times, event.value - std::exchange(time_ns_, event.value));
    ++epoch_;
  }

  void add_other(const Event& event) {
    put_operation(other);
    append_varint(columns_.details, static_cast<uint64_t>(event.kind));
    append_varint(columns_.details, index_of(event.site));
    append_varint(columns_.details, event.value);
    append_varint(columns_.details, format::zigzag(event.address - std::exchange(address_, event.address)));
    if (event.kind == EventKind::mark) ++epoch_;
    if (event.kind == EventKind::process_end) heap() = {};
  }

  void end_turn() {
    if (turn_length_ == 0) return;
    append_varint(columns_.turn_threads, index_of(thread_));
    append_varint(columns_.turn_lengths, std::exchange(turn_length_, 0));
  }

  void write_block() {
    end_turn();
    std::string sizes;
    columns_.for_each([&](const std::string& column) { append_varint(sizes, column.size()); });
    out_.write(sizes);
    columns_.for_each([&](std::string& column) {
      out_.write(column);
      column.clear();
    });
    block_events_ = 0;
  }

  const Catalog& catalog_;
  Compressor& out_;
  Columns<std::string> columns_;
  size_t block_events_ = 0;
  ThreadId thread_{};
  uint64_t turn_length_ = 0;
  uint64_t time_ns_ = 0;
  uint64_t epoch_ = 0;
  uint64_t address_ = 0;
  absl::flat_hash_map<std::pair<uint64_t, SiteId>, uint64_t> shapes_;
  std::vector<ByKind<Blocks>> heaps_;     // By process.
  std::vector<ByKind<uint64_t>> latest_;  // Addresses, by thread.
};

BlockEncoder::BlockEncoder(const Catalog& catalog, Compressor& out)
    : state_(std::make_unique<State>(catalog, out)) {}
BlockEncoder::~BlockEncoder() = default;

void BlockEncoder::add(std::span<const Event> events) {
  for (const Event& event : events) state_->add(event);
}

void BlockEncoder::finish() { state_->finish(); }

}  // namespace memlog::packed
