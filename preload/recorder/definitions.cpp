#include "recorder/definitions.h"

#include <algorithm>
#include <bit>
#include <iterator>
#include <new>

#include "recorder/script_stacks.h"
#include "recorder/stack_check.h"
#include "recorder/threads.h"

namespace memlog {

Definitions::Definitions(log::Writer& writer, uintptr_t* storage, uint32_t max_frames)
    : writer_(writer), depth_(max_frames), walker_(storage, max_frames) {}

bool Definitions::become_author() {
  if (author_ != nullptr) return true;
  // A function span's stack has one frame even when MEMLOG_DEPTH is 0.
  const uint32_t depth = std::max(depth_, 1U);
  const size_t path_words = CallPath::storage_words(depth);
  void* memory =
      os::map_private(sizeof(Author) + (path_words + StackRecords::storage_words(depth)) * sizeof(uintptr_t));
  if (memory == nullptr) {
    log::file.lose(format::loss_no_memory);
    return false;
  }
  auto* storage = reinterpret_cast<uintptr_t*>(static_cast<Author*>(memory) + 1);
  author_ = new (memory) Author{CallPath(storage, depth), StackRecords(writer_, storage + path_words)};
  return true;
}

uint32_t Definitions::learn_walk(unwind::Caller caller) {
  const uint32_t id = id_of(walker_.walk(caller), caller.entry);
  if (walker_.is_repeatable() && choice_.is_worth_remembering())
    walks_.remember(caller, walker_.slots_read(), id);
  if (choice_.note_miss(this_thread.allocations) && become_author() && resumed_.open(depth_))
    walks_.release();
  return id;
}

uint32_t Definitions::resume_walk(unwind::Caller caller) {
  if (choice_.note_rest(this_thread.allocations)) [[unlikely]] {
    stop_resuming();
    return learn_walk(caller);
  }
  const uint32_t kept = resumed_.walk(caller, walker_);
  resumed_in_path_ = std::min(resumed_in_path_, kept);
  folds_.keep(kept);
  if (resumed_.size() == 0) [[unlikely]]
    return id_of(walker_.walk(caller), caller.entry);
  const uint32_t known = folds_.is_open() ? folds_.find(resumed_, ending_of_resumed(caller.entry)) : 0;
  return known != 0 ? known : stack_of_resumed(caller.entry);
}

[[gnu::always_inline]] inline uint64_t Definitions::ending_of_resumed(const char* entry) {
  if (resumed_.size() < depth_) return KnownFolds::ending_of(entry, 0);
  follow_resumed(resumed_.size());
  return KnownFolds::ending_of(entry, author_->path.outermost_shown());
}

[[gnu::noinline]] uint32_t Definitions::stack_of_resumed(const char* entry) {
  const uint32_t count = resumed_.size();
  const bool folds = stack_ids.folds(settings.folding);
  if (!folds) {
    StackHash hash(entry);
    for (uint32_t place = count - std::min(count, depth_); place < count; ++place) hash.add(resumed_[place]);
    if (const uint32_t known = known_stack(hash)) return known;
  }
  // Only a few at a time, as each costs a hash, and a fold may never come again.
  for (int left = 2; folds && folds_.open(depth_) && left > 0 && folds_.followed() + 1 < count; --left) {
    follow_resumed(folds_.followed() + 1);
    folds_.learn_caller(resumed_[folds_.followed()], author_->path.uncut_fold());
  }
  follow_resumed(count);
  const uint32_t id = stack_of_path(entry);
  if (folds_.is_open() && folds_.followed() + 1 == count)
    folds_.learn_id(resumed_[count - 1], ending_of_resumed(entry), id);
  return id;
}

void Definitions::follow_resumed(uint32_t count) {
  author_->path.keep(std::min(resumed_in_path_, count));
  while (author_->path.size() < count) author_->path.push(resumed_[author_->path.size()]);
  resumed_in_path_ = count;
}

void Definitions::stop_resuming() {
  resumed_.close();
  folds_.close();
}

inline uint32_t Definitions::known_stack(StackHash hash) const {
  return set_ == stack_ids.set() ? stack_ids.find(set_, hash) : 0;
}

uint32_t Definitions::id_of(unwind::Frames frames, const char* entry) {
  if (frames.empty()) return 0;
  if (const uint32_t known = known_stack(StackHash(entry, frames))) return known;
  if (!become_author()) return 0;
  resumed_in_path_ = 0;
  author_->path.assign(frames);
  return stack_of_path(entry);
}

inline uint32_t Definitions::stack_of_path(const char* entry) {
  bool is_folded = false;
  const StackHash hash = stack_ids.folds(settings.folding) ? author_->path.folded_hash(entry, is_folded)
                                                           : author_->path.exact_hash(entry);
  const uint32_t known = known_stack(hash);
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
  author_->records.write(id, author_->path, is_folded, name_of_entry(entry));
  if constexpr (checks_stacks) note_stack(set_, id, hash);
  // Only now, since writing a stack is what finds an interpreter among its modules.
  if (python::interpreter() != nullptr) id |= script_flags();
  // A signal handler may have forked meanwhile, and then the record went nowhere.
  if (!writer_.is_abandoned()) stack_ids.add(set_, hash, id);
  return id;
}

/// The reader keeps only the latest set and those that streams are in, so a stream must join a set before any
/// other joins the next.
void Definitions::join_latest_set() {
  walks_.forget_all();
  folds_.close();
  if (scripts_ != nullptr) scripts_->stacks().clear();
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
  const auto id_for = [this](const Name* part) { return part != nullptr ? name_ids_[part->index] : 0; };
  while (id_for(name) == 0) {
    const Name* part = name;
    while (part->parent != nullptr && id_for(part->parent) == 0) part = part->parent;
    name_ids_[part->index] = ++name_count_;
    writer_.write(format::Name{name_count_, id_for(part->parent), part->text()});
  }
  return id_for(name);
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
  walker_.forget_code();
  resumed_.forget();
  folds_.close();
  if (author_ != nullptr) author_->records.forget_code();
}

void Definitions::release_caches() {
  if (walks_.has_grown()) walks_.release();
  stop_resuming();
  if (scripts_ != nullptr) scripts_->release_caches();
  choice_ = {};
}

}  // namespace memlog
