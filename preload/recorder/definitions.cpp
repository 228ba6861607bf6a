#include "recorder/definitions.h"

#include <algorithm>
#include <bit>

#include "unwind/modules.h"

namespace memlog {
namespace {

/// A function span's stack has one frame even when MEMLOG_DEPTH is 0.
size_t frame_room(uint32_t max_frames) { return std::max(max_frames, 1U); }

}  // namespace

size_t Definitions::storage_words(uint32_t max_frames) {
  static_assert(format::max_varint_bytes <= 2 * sizeof(uintptr_t));
  return unwind::Walker::storage_words(max_frames) + 3 * frame_room(max_frames);
}

Definitions::Definitions(log::Writer& writer, uintptr_t* storage, uint32_t max_frames)
    : writer_(writer),
      previous_frames_(storage),
      encoded_frames_(reinterpret_cast<uint8_t*>(storage + frame_room(max_frames))),
      walker_(storage + 3 * frame_room(max_frames), max_frames) {}

uint32_t Definitions::learn_stack(unwind::Caller caller) {
  const uint32_t id = stack_of(walker_.walk(caller));
  if (walker_.is_repeatable()) walks_.remember(caller, walker_.slots_read(), id);
  return id;
}

uint32_t Definitions::stack_of(unwind::Frames frames) {
  if (frames.empty()) return 0;
  const StackIds::Hash hash = StackIds::hash_of(frames);
  if (const uint32_t known = stack_ids_.find(hash)) return known;
  if (stack_count_ == unwind::RememberedWalks::not_found - 1) return 0;
  const uint32_t id = ++stack_count_;
  write_stack(id, frames);
  // One stack keeps one id for as long as either cache knows it.
  if (!stack_ids_.add(hash, id)) walks_.forget_all();
  return id;
}

void Definitions::write_stack(uint32_t id, unwind::Frames frames) {
  size_t shared_count = 0;
  const size_t most_shared = std::min(previous_count_, frames.size());
  while (shared_count < most_shared &&
         previous_frames_[shared_count] == frames[frames.size() - 1 - shared_count])
    ++shared_count;
  for (const uintptr_t frame : frames.first(frames.size() - shared_count)) announce_module_at(frame - 1);

  format::Stack record = encoded(id, frames, shared_count);
  writer_.reserve(format::record_bytes(format::body_bytes(record)));
  if (writer_.chunk_count() != previous_chunk_) record = encoded(id, frames, 0);
  writer_.write(record);
  previous_chunk_ = writer_.chunk_count();
}

format::Stack Definitions::encoded(uint32_t id, unwind::Frames frames, size_t shared_count) {
  uint8_t* out = encoded_frames_;
  for (size_t i = shared_count; i < frames.size(); ++i) {
    previous_frames_[i] = frames[frames.size() - 1 - i];
    out =
        format::put_varint(out, format::zigzag(previous_frames_[i] - (i > 0 ? previous_frames_[i - 1] : 0)));
  }
  previous_count_ = frames.size();
  return {id,
          shared_count,
          {reinterpret_cast<const char*>(encoded_frames_), static_cast<size_t>(out - encoded_frames_)}};
}

void Definitions::announce_module_at(uintptr_t pc) {
  for (size_t i = 0; i < std::min(announced_count_, max_announced); ++i) {
    if (announced_[i].contains(pc)) return;
  }
  format::Module module{};
  if (!unwind::describe_module(pc, module_path_, module)) return;
  writer_.write(module);
  announced_[announced_count_++ % max_announced] = {module.start, module.size_bytes};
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
  stack_ids_.forget_all();
  previous_count_ = 0;
  announced_count_ = 0;
}

void Definitions::release_caches() {
  if (!walks_.has_grown()) return;
  walks_.release();
  stack_ids_.release();
}

}  // namespace memlog
