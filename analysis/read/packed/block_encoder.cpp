#include "read/packed/block_encoder.h"

#include <absl/container/flat_hash_map.h>

#include <utility>

#include "format/varint.h"
#include "memlog/analysis/error.h"

namespace memlog::packed {

class BlockEncoder::State {
 public:
  explicit State(Compressor& out) : out_(out) {}

  void add_allocation(ThreadId thread, unsigned pool, Shape shape) {
    turn_to(thread);
    put_operation(allocate | pool);
    put_shape(shape);
    count_event();
  }

  void add_free(ThreadId thread, unsigned flags, const FreedBlock& block) {
    turn_to(thread);
    if (block.is_overwritten) flags |= is_overwritten;
    if (block.owner != thread_) {
      flags |= is_foreign;
      append_varint(lane().owners, index_of(block.owner));
    }
    put_operation(flags | (block.was_latest ? free_latest : free_earlier));
    if (!block.was_latest) {
      put_shape(block.shape);
      append_varint(lane().ages, epoch_ - block.epoch);
    }
    if (!block.is_overwritten) count_event();
  }

  void add_unknown_free(ThreadId thread, unsigned pool) {
    turn_to(thread);
    put_operation(free_unknown | pool);
    count_event();
  }

  void add(const Event& event) {
    if (event.kind != EventKind::time) turn_to(event.thread);
    switch (event.kind) {
      case EventKind::allocate_by_tag: add_by_tag(event, allocate_by_tag); break;
      case EventKind::free_by_tag: add_by_tag(event, free_by_tag); break;
      case EventKind::time: add_time(event); break;
      default: add_other(event);
    }
    count_event();
  }

  void add_snapshot(const Event& event, const HeapSnapshot& snapshot, std::vector<PlacedBlock> blocks) {
    turn_to(event.thread);
    add_other(event);
    write_block();
    write_snapshot(out_, snapshot, std::move(blocks));
  }

  [[nodiscard]] uint32_t epoch() const { return epoch_; }

  void finish() {
    if (block_events_ > 0) write_block();
    write_block();
  }

 private:
  Columns<std::string>::Lane& lane() { return columns_.lanes[index_of(thread_) % lane_count]; }

  void turn_to(ThreadId thread) {
    if (thread == thread_) return;
    end_turn();
    thread_ = thread;
  }

  void count_event() {
    if (++block_events_ == events_per_block) write_block();
  }

  void start_epoch() {
    if (++epoch_ == 0)
      throw Error("the logs have more than the limit of 2^32 times and marks that can be packed");
  }

  void put_operation(unsigned operation) {
    lane().operations += static_cast<char>(operation);
    ++turn_length_;
  }

  void put_shape(Shape of_block) {
    const auto [size_bytes, site] = of_block;
    if (shapes_.size() == max_shapes) shapes_.clear();
    const auto [shape, is_new] = shapes_.try_emplace({size_bytes, site}, shapes_.size() + 1);
    append_varint(lane().shapes, is_new ? 0 : shape->second);
    if (!is_new) return;
    append_varint(columns_.details, index_of(site));
    append_varint(columns_.details, size_bytes);
  }

  void add_by_tag(const Event& event, Operation operation) {
    put_operation(operation);
    put_shape({event.value, event.site});
  }

  void add_time(const Event& event) {
    put_operation(time);
    append_varint(columns_.times, event.value - std::exchange(time_ns_, event.value));
    start_epoch();
  }

  void add_other(const Event& event) {
    put_operation(other);
    append_varint(columns_.details, static_cast<uint64_t>(event.kind));
    append_varint(columns_.details, index_of(event.site));
    append_varint(columns_.details, event.value);
    append_varint(columns_.details, format::zigzag(event.address - std::exchange(address_, event.address)));
    if (starts_epoch(event.kind)) start_epoch();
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

  Compressor& out_;
  Columns<std::string> columns_;
  size_t block_events_ = 0;
  ThreadId thread_{};
  uint64_t turn_length_ = 0;
  uint64_t time_ns_ = 0;
  uint32_t epoch_ = 0;
  uint64_t address_ = 0;
  absl::flat_hash_map<std::pair<uint64_t, SiteId>, uint64_t> shapes_;
};

BlockEncoder::BlockEncoder(Compressor& out) : state_(std::make_unique<State>(out)) {}
BlockEncoder::~BlockEncoder() = default;

void BlockEncoder::add_allocation(ThreadId thread, bool is_in_pool, Shape shape) {
  state_->add_allocation(thread, is_in_pool ? in_pool : 0, shape);
}

void BlockEncoder::add_free(ThreadId thread, bool is_in_pool, const FreedBlock& block) {
  state_->add_free(thread, is_in_pool ? in_pool : 0, block);
}

void BlockEncoder::add_unknown_free(ThreadId thread, bool is_in_pool) {
  state_->add_unknown_free(thread, is_in_pool ? in_pool : 0);
}

void BlockEncoder::add_snapshot(const Event& event, const HeapSnapshot& snapshot,
                                std::vector<PlacedBlock> blocks) {
  state_->add_snapshot(event, snapshot, std::move(blocks));
}

void BlockEncoder::add(const Event& event) { state_->add(event); }
uint32_t BlockEncoder::epoch() const { return state_->epoch(); }
void BlockEncoder::finish() { state_->finish(); }

}  // namespace memlog::packed
