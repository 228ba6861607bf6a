#include "recorder/definitions.h"

#include <algorithm>
#include <bit>
#include <iterator>

#include "recorder/stack_check.h"
#include "recorder/threads.h"

namespace memlog {
namespace {

/// A function span's stack has one frame even when MEMLOG_DEPTH is 0.
uint32_t path_depth(uint32_t max_frames) { return std::max(max_frames, 1U); }

}  // namespace

size_t Definitions::storage_words(uint32_t max_frames) {
  return CallPath::storage_words(path_depth(max_frames)) + unwind::Walker::storage_words(max_frames) +
         StackRecords::storage_words(path_depth(max_frames));
}

Definitions::Definitions(log::Writer& writer, uintptr_t* storage, uint32_t max_frames)
    : writer_(writer),
      depth_(max_frames),
      path_(storage, path_depth(max_frames)),
      walker_(storage + CallPath::storage_words(path_depth(max_frames)), max_frames),
      records_(writer,
               storage + storage_words(max_frames) - StackRecords::storage_words(path_depth(max_frames))) {}

uint32_t Definitions::learn_walk(unwind::Caller caller) {
  const uint32_t id = stack_of(walker_.walk(caller), caller.entry);
  if (walker_.is_repeatable()) walks_.remember(caller, walker_.slots_read(), id);
  const auto is_hopeless = [&] { return walks_.take_overflow() || stack_ids.folds(Folding::automatic); };
  if (choice_.note_miss(this_thread.allocations, is_hopeless) && resumed_.open(depth_)) walks_.release();
  return id;
}

uint32_t Definitions::resume_walk(unwind::Caller caller) {
  const std::optional<uint32_t> kept = resumed_.walk(caller, walker_);
  if (kept) {
    path_.keep(*kept);
    for (uint32_t place = *kept; place < resumed_.size(); ++place) path_.push(resumed_[place]);
  }
  if (choice_.note_rest(this_thread.allocations)) [[unlikely]]
    resumed_.close();
  return kept ? stack_of_path(caller.entry) : stack_of(walker_.walk(caller), caller.entry);
}

uint32_t Definitions::stack_of(unwind::Frames frames, const char* entry) {
  if (frames.empty()) return 0;
  if (set_ == stack_ids.set()) {
    if (const uint32_t known = stack_ids.find(set_, StackHash(entry, frames))) return known;
  }
  resumed_.forget();
  path_.assign(frames);
  return stack_of_path(entry);
}

inline uint32_t Definitions::stack_of_path(const char* entry) {
  bool is_folded = false;
  const StackHash hash =
      stack_ids.folds(settings.folding) ? path_.folded_hash(entry, is_folded) : path_.exact_hash(entry);
  const uint32_t known = set_ == stack_ids.set() ? stack_ids.find(set_, hash) : 0;
  return known != 0 ? known : define_stack(hash, is_folded, entry);
}

[[gnu::noinline]] uint32_t Definitions::define_stack(StackHash hash, bool is_folded, const char* entry) {
  uint32_t id = 0;
  while (id == 0) {
    if (set_ != stack_ids.set()) {
      join_latest_set();
      if (const uint32_t known = stack_ids.find(set_, hash)) return known;
    }
    // The stream may have passed to a thread that has counted fewer.
    const uint64_t counted = std::exchange(counted_allocations_, this_thread.allocations);
    id = stack_ids.take_id(set_, this_thread.allocations - std::min(counted, this_thread.allocations));
  }
  writer_.order();
  records_.write(id, path_, is_folded, name_of_entry(entry));
  if constexpr (checks_stacks) note_stack(set_, id, hash);
  // A signal handler may have forked meanwhile, and then the record went nowhere.
  if (!writer_.is_abandoned()) stack_ids.add(set_, hash, id);
  return id;
}

/// The reader keeps only the latest set and those that streams are in, so a stream must join a set before any
/// other joins the next.
void Definitions::join_latest_set() {
  walks_.forget_all();
  do {
    set_ = stack_ids.set();
    writer_.order();
    writer_.set_stack_set({static_cast<uint64_t>(set_), depth_});
  } while (set_ != stack_ids.set());
}

uint32_t Definitions::name_of_entry(const char* entry) {
  if (entry == nullptr) return 0;
  for (const Entry& known : entries_) {
    if (known.name == entry) return known.id;
  }
  entries_[entry_count_++ % std::size(entries_)] = {entry, ++name_count_};
  writer_.write(format::Name{name_count_, 0, entry});
  return name_count_;
}

/// Outermost parts first, since a path refers to its parent.
uint32_t Definitions::define_name(const Name* name) {
  if (name == nullptr || !make_room_for_name(name->index)) return 0;
  // A parent is older than its children, so there is room for its index too.
  const auto id_of = [this](const Name* part) { return part != nullptr ? name_ids_[part->index] : 0; };
  while (id_of(name) == 0) {
    const Name* part = name;
    while (part->parent != nullptr && id_of(part->parent) == 0) part = part->parent;
    name_ids_[part->index] = ++name_count_;
    writer_.write(format::Name{name_count_, id_of(part->parent), part->text()});
  }
  return id_of(name);
}

bool Definitions::make_room_for_name(uint32_t index) {
  if (index < name_capacity_) return true;
  const size_t capacity = std::max<size_t>(std::bit_ceil(size_t{index} + 1), 1024);
  auto* ids = static_cast<uint32_t*>(os::map_private(capacity * sizeof(uint32_t)));
  if (ids == nullptr) {
    log::file.lose(format::loss_no_memory);
    return false;
  }
  std::copy_n(name_ids_, name_capacity_, ids);
  os::unmap_private(name_ids_, name_capacity_ * sizeof(uint32_t));
  name_ids_ = ids;
  name_capacity_ = capacity;
  return true;
}

void Definitions::forget_code() {
  walks_.forget_all();
  resumed_.forget();
  records_.forget_code();
}

void Definitions::release_caches() {
  if (walks_.has_grown()) walks_.release();
  resumed_.close();
  choice_ = {};
}

}  // namespace memlog
