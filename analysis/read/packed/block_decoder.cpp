#include "read/packed/block_decoder.h"

#include <absl/container/flat_hash_map.h>

#include <utility>

#include "format/varint.h"
#include "read/limits.h"
#include "read/packed/block.h"
#include "read/packed/snapshot_coding.h"

namespace memlog::packed {
namespace {

struct Column {
  std::string bytes;
  uint64_t size_bytes = 0;
  size_t position = 0;

  [[nodiscard]] bool is_used_up() const { return position == bytes.size(); }

  uint64_t next() {
    const auto* begin = reinterpret_cast<const uint8_t*>(bytes.data());
    uint64_t value = 0;
    const uint8_t* after = format::get_varint(begin + position, begin + bytes.size(), value);
    if (after == nullptr) malformed();
    position = static_cast<size_t>(after - begin);
    return value;
  }

  size_t next_below(size_t count) {
    const uint64_t value = next();
    if (value >= count) malformed();
    return value;
  }
};

/// What makes blocks alike: the size, the epoch, the site, and the owner with whether it is in a pool.
using Likeness = std::tuple<uint64_t, uint64_t, SiteId, uint32_t>;

/// One process's live blocks. Each has a slot, from 1, which stands for its address.
class Heap {
 public:
  static uint64_t address_of(uint32_t slot) { return uint64_t{slot} * 16; }

  /// The slot that was released last, if there is one, which is how an overwritten block gets its address.
  uint32_t take_slot() {
    if (free_slot_ != 0) return std::exchange(free_slot_, next_[free_slot_]);
    if (next_.size() > UINT32_MAX) throw limits::Exceeded("a process has more than 2^32 live blocks");
    next_.push_back(0);
    return static_cast<uint32_t>(next_.size() - 1);
  }
  void release_slot(uint32_t slot) { next_[slot] = std::exchange(free_slot_, slot); }

  void file(const Likeness& likeness, uint32_t slot) {
    next_[slot] = std::exchange(first_alike_[likeness], slot);
  }

  uint32_t take_alike(const Likeness& likeness) {
    const auto first = first_alike_.find(likeness);
    if (first == first_alike_.end()) malformed();
    const uint32_t slot = std::exchange(first->second, next_[first->second]);
    if (first->second == 0) first_alike_.erase(first);
    return slot;
  }

  /// These two give 0 if there is none.
  [[nodiscard]] uint32_t first_alike(const Likeness& likeness) const {
    const auto first = first_alike_.find(likeness);
    return first != first_alike_.end() ? first->second : 0;
  }
  [[nodiscard]] uint32_t next_alike(uint32_t slot) const { return next_[slot]; }

 private:
  std::vector<uint32_t> next_{0};  // Links the slots that are free, and those that are alike.
  uint32_t free_slot_ = 0;
  absl::flat_hash_map<Likeness, uint32_t> first_alike_;
};

/// Kinds that have an Operation of their own, or don't exist, can't be `other`.
bool is_other(uint64_t kind) {
  const auto between = [&](EventKind first, EventKind last) {
    return kind >= static_cast<uint64_t>(first) && kind <= static_cast<uint64_t>(last);
  };
  return between(EventKind::map, EventKind::remap_to) || between(EventKind::rss, EventKind::past);
}

}  // namespace

class BlockDecoder::State {
 public:
  State(const Preface& preface, Decompressor& in, EventWriter& out)
      : preface_(preface),
        in_(in),
        out_(out),
        processes_(preface.processes.size()),
        latest_(2 * preface.threads.size()) {
    for (size_t i = 0; i < preface.threads.size(); ++i)
      processes_[preface.threads[i].process].threads.push_back(i);
  }

  std::optional<uint64_t> read_until(uint64_t limit_ns) {
    out_.advance_time(time_ns_);
    while (turn_left_ > 0 || start_turn()) {
      --turn_left_;
      const auto code = static_cast<unsigned>(lane_->operations.next());
      switch (code & operation_bits) {
        case allocate: read_allocation(code); break;
        case allocate_by_tag: read_by_tag(EventKind::allocate_by_tag); break;
        case free_by_tag: read_by_tag(EventKind::free_by_tag); break;
        case other: read_other(); break;
        case time:
          read_time();
          if (time_ns_ > limit_ns) return time_ns_;
          out_.advance_time(time_ns_);
          break;
        default: read_free(code);
      }
    }
    return std::nullopt;
  }

 private:
  struct Process {
    std::unique_ptr<Heap> heap;
    std::vector<size_t> threads;
    bool has_started = false;
  };
  /// A thread's latest block is filed only when it stops being that, which spares the many temporary ones.
  struct Latest {
    Likeness likeness;
    uint32_t slot = 0;
  };

  bool read_block() {
    uint64_t total_bytes = 0;
    columns_.for_each([&](Column& column) {
      if (!column.is_used_up()) malformed();
      column.size_bytes = in_.varint();
      if (column.size_bytes > max_block_bytes - total_bytes) {
        throw limits::Exceeded("a block of events is larger than the limit of 32 MiB");
      }
      total_bytes += column.size_bytes;
    });
    columns_.for_each([&](Column& column) {
      in_.read(column.bytes, column.size_bytes);
      column.position = 0;
    });
    out_.count_read(in_.offset() - std::exchange(counted_bytes_, in_.offset()));
    return !columns_.turn_threads.is_used_up();
  }

  bool start_turn() {
    if (columns_.turn_threads.is_used_up() && !read_block()) return false;
    // A log may have times and no thread, and its one turn then names the thread 0.
    thread_ = columns_.turn_threads.next_below(std::max<size_t>(preface_.threads.size(), 1));
    lane_ = &columns_.lanes[thread_ % lane_count];
    turn_left_ = columns_.turn_lengths.next();
    if (turn_left_ == 0) malformed();
    return true;
  }

  /// The later stages rely on each process starting once, before its other events.
  [[nodiscard]] const Preface::Thread& thread() const {
    if (preface_.threads.empty() || !processes_[preface_.threads[thread_].process].has_started) malformed();
    return preface_.threads[thread_];
  }

  void start_process() {
    if (preface_.threads.empty()) malformed();
    if (std::exchange(processes_[preface_.threads[thread_].process].has_started, true)) malformed();
  }

  Heap& heap() {
    std::unique_ptr<Heap>& heap = processes_[thread().process].heap;
    if (!heap) heap = std::make_unique<Heap>();
    return *heap;
  }

  /// Indexes `latest_`.
  static uint32_t owner_code(size_t thread, unsigned code) {
    return static_cast<uint32_t>(2 * thread + (code & in_pool) / in_pool);
  }

  SiteId read_site() { return preface_.sites[columns_.details.next_below(preface_.sites.size())]; }

  Shape read_shape() {
    if (shapes_.size() == max_shapes) shapes_.clear();
    if (const size_t number = lane_->shapes.next_below(shapes_.size() + 1)) return shapes_[number - 1];
    const SiteId site = read_site();
    const uint64_t size_bytes = columns_.details.next();
    if (size_bytes > limits::max_size_bytes) throw limits::too_large();
    return shapes_.emplace_back(Shape{size_bytes, site});
  }

  void read_allocation(unsigned code) {
    Heap& blocks = heap();
    const Shape shape = read_shape();
    if (skips(code)) return;
    const uint32_t owner = owner_code(thread_, code);
    Latest& latest = latest_[owner];
    if (latest.slot != 0) blocks.file(latest.likeness, latest.slot);
    latest = {{shape.size_bytes, epoch_, shape.site, owner}, blocks.take_slot()};
    out_.push({Heap::address_of(latest.slot), shape.size_bytes, shape.site, thread().id,
               (code & in_pool) != 0 ? EventKind::pool_allocate : EventKind::allocate});
  }

  uint32_t take_freed_slot(Heap& blocks, unsigned code) {
    size_t owning_thread = thread_;
    if ((code & is_foreign) != 0) owning_thread = lane_->owners.next_below(preface_.threads.size());
    if (preface_.threads[owning_thread].process != thread().process) malformed();
    const uint32_t owner = owner_code(owning_thread, code);
    if ((code & operation_bits) == free_latest) {
      if (latest_[owner].slot == 0) malformed();
      return std::exchange(latest_[owner].slot, 0);
    }
    const Shape shape = read_shape();
    return blocks.take_alike({shape.size_bytes, epoch_ - lane_->ages.next(), shape.site, owner});
  }

  /// Objects in pools stay, since a report says whether the run has any.
  [[nodiscard]] bool skips(unsigned code) const { return (code & in_pool) == 0 && out_.is_skimming(); }

  void skip_free(unsigned code) {
    if ((code & operation_bits) == free_unknown) return;
    if ((code & is_foreign) != 0) lane_->owners.next();
    if ((code & operation_bits) == free_latest) return;
    read_shape();
    lane_->ages.next();
  }

  void read_free(unsigned code) {
    if (skips(code)) return skip_free(code);
    uint64_t address = 8;  // No slot's.
    if ((code & operation_bits) != free_unknown) {
      Heap& blocks = heap();
      const uint32_t slot = take_freed_slot(blocks, code);
      blocks.release_slot(slot);
      address = Heap::address_of(slot);
    }
    if ((code & is_overwritten) != 0) return;
    out_.push({address, 0, SiteId::unknown, thread().id,
               (code & in_pool) != 0 ? EventKind::pool_free : EventKind::free});
  }

  void read_by_tag(EventKind kind) {
    const Shape shape = read_shape();
    out_.push({0, shape.size_bytes, shape.site, thread().id, kind});
  }

  void read_time() {
    const uint64_t step_ns = columns_.times.next();
    if (step_ns > limits::max_time_ns - time_ns_) throw limits::too_late();
    time_ns_ += step_ns;
    ++epoch_;
  }

  void read_snapshot_after_block() {
    if (turn_left_ != 0 || !columns_.turn_threads.is_used_up()) malformed();
    const Heap& blocks = heap();
    uint32_t next_slot = 0;
    const SlotFinder find_slot = [&](const Alike& alike, bool is_first) {
      if (is_first) {
        const size_t owner = index_of(alike.owner);
        if (owner >= preface_.threads.size() || preface_.threads[owner].process != thread().process ||
            index_of(alike.shape.site) >= preface_.sites.size())
          malformed();
        const Likeness likeness{alike.shape.size_bytes, alike.epoch,
                                preface_.sites[index_of(alike.shape.site)], owner_code(owner, 0)};
        next_slot = blocks.first_alike(likeness);
        const Latest& latest = latest_[owner_code(owner, 0)];
        if (latest.slot != 0 && latest.likeness == likeness) return latest.slot;
      }
      if (next_slot == 0) malformed();
      return std::exchange(next_slot, blocks.next_alike(next_slot));
    };
    out_.push_snapshot(thread().id,
                       read_snapshot(in_, preface_, thread().process_id, Duration(out_.time_ns()),
                                     out_.is_skimming() ? nullptr : find_slot));
  }

  void read_other() {
    const uint64_t stored_kind = columns_.details.next();
    if (!is_other(stored_kind)) malformed();
    const auto kind = static_cast<EventKind>(stored_kind);
    const SiteId site = read_site();
    const uint64_t value = columns_.details.next();
    const bool is_size = kind <= EventKind::rss ||
                         (kind >= EventKind::rss_peak && kind <= EventKind::decommit) ||
                         kind == EventKind::pss;
    if (is_size && value > limits::max_size_bytes) throw limits::too_large();
    if (kind == EventKind::cpu_sample && value > limits::max_time_ns) throw limits::too_late();
    address_ += format::unzigzag(columns_.details.next());
    if (kind == EventKind::process_start) start_process();
    if (kind == EventKind::snapshot) return read_snapshot_after_block();
    out_.push({address_, value, site, thread().id, kind});
    if (starts_epoch(kind)) ++epoch_;
    if (kind != EventKind::process_end) return;
    Process& process = processes_[thread().process];
    if (!std::exchange(process.heap, nullptr)) return;
    for (const size_t ended : process.threads) latest_[2 * ended] = latest_[2 * ended + 1] = {};
  }

  const Preface& preface_;
  Decompressor& in_;
  EventWriter& out_;
  uint64_t counted_bytes_ = 0;
  Columns<Column> columns_;
  Columns<Column>::Lane* lane_ = nullptr;
  size_t thread_ = 0;
  uint64_t turn_left_ = 0;
  uint64_t time_ns_ = 0;
  uint64_t epoch_ = 0;
  uint64_t address_ = 0;
  std::vector<Shape> shapes_;
  std::vector<Process> processes_;
  std::vector<Latest> latest_;
};

BlockDecoder::BlockDecoder(const Preface& preface, Decompressor& in, EventWriter& out)
    : state_(std::make_unique<State>(preface, in, out)) {}
BlockDecoder::~BlockDecoder() = default;

std::optional<uint64_t> BlockDecoder::read_until(uint64_t limit_ns) { return state_->read_until(limit_ns); }

}  // namespace memlog::packed
