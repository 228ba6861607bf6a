#include "read/trace/definitions.h"

#include <algorithm>

#include "format/layout.h"
#include "format/varint.h"
#include "read/limits.h"
#include "read/trace/script_frames.h"

namespace memlog {

void Definitions::start_chunk() {
  path_.clear();
  previous_id_ = 0;
}

bool Definitions::define(const format::Module& record) {
  const uint64_t end = record.start + std::min(record.size_bytes, UINT64_MAX - record.start);
  auto first = modules_.lower_bound(record.start);
  if (first != modules_.begin() && std::prev(first)->second.end > record.start) --first;
  modules_.erase(first, modules_.lower_bound(end));
  const ModuleId module = interner_.module({std::string(record.path), std::string(record.build_id),
                                            record.file_bytes, record.modified_ns, record.functions_key});
  modules_[record.start] = {end, record.load_bias, module};
  scripts_.note_module(module, record.path);
  resolved_steps_ = 0;
  return true;
}

bool Definitions::define(const format::ScriptFrame& record) {
  scripts_.define(record);
  return true;
}

bool Definitions::define(const format::PerfMapSize& record) {
  perf_map_bytes_ = record.size_bytes;
  scripts_.note_generated_code();
  resolved_steps_ = 0;
  return true;
}

bool Definitions::define(const format::Function& record) {
  if (record.key == 0) return false;
  interner_.embed(record.key,
                  {record.address, record.size_bytes, record.is_local != 0, std::string(record.name)});
  return true;
}

bool Definitions::define(const format::Name& record) {
  NameId parent = names_[record.parent];
  if (record.parent != 0 && parent == NameId::none) parent = interner_.name("?");
  names_.define(record.id, interner_.scope(parent, record.text));
  return true;
}

bool Definitions::define(const format::StackSet& record) {
  if (record.depth > format::max_stack_frames) throw limits::too_deep();
  if (record.serial == defined_->set.serial) return true;
  const uint64_t latest_serial = latest_of_process_ ? latest_of_process_->set.serial : 0;
  defined_ = latest_serial != 0 && record.serial == latest_serial ? latest_of_process_
                                                                  : std::make_shared<DefinedStacks>();
  defined_->set = record;
  if (record.serial > latest_serial) latest_of_process_ = defined_;
  return true;
}

const Definitions::Mapping* Definitions::mapping_at(uint64_t address) const {
  const auto after = modules_.upper_bound(address);
  return after != modules_.begin() && address < std::prev(after)->second.end ? &std::prev(after)->second
                                                                             : nullptr;
}

LocationId Definitions::location_of(uint64_t return_address) {
  if (format::is_script_frame(return_address)) return scripts_.script_location(return_address);
  const uint64_t address = return_address - 1;
  const Mapping* mapping = mapping_at(address);
  if (mapping == nullptr) return scripts_.generated_location(address, perf_map_bytes_);
  return interner_.location({mapping->module, address - mapping->load_bias});
}

/// A sample may fall in a linker's stub, which no flag of the compiler gives tables. And where Python's
/// frames follow the cut, the same stack without them has been defined too.
void Definitions::note_cut(bool is_sample) {
  if (path_.size() < (is_sample ? 3 : 2) || format::is_script_frame(path_[1].frame)) return;
  const Mapping* mapping = mapping_at(path_[1].frame - 1);
  scripts_.note_cut(mapping != nullptr ? mapping->module : ModuleId::none);
}

bool Definitions::define(const format::NextStack& record) {
  if (record.dropped_frames > path_.size() ||
      !change_path(path_.size() - record.dropped_frames, record.frames))
    return false;
  if (!path_.empty() && path_[0].frame == format::cut_short_frame) note_cut(record.entry == 0);
  previous_id_ += format::unzigzag(record.id_step >> 1);
  defined_->stacks.define(previous_id_, {stack_of_path((record.id_step & 1) != 0), names_[record.entry]});
  return true;
}

bool Definitions::define(const format::Stack& record) {
  if (record.shared_frames > path_.size() || !change_path(record.shared_frames, record.frames)) return false;
  defined_->stacks.define(record.id, {stack_of_path(false)});
  return true;
}

bool Definitions::change_path(uint64_t shared_frames, std::string_view new_frames) {
  path_.resize(shared_frames);
  resolved_steps_ = std::min(resolved_steps_, path_.size());
  const size_t most_frames = defined_->set.depth != 0 ? format::max_path_frames : format::max_stack_frames;
  const auto* at = reinterpret_cast<const uint8_t*>(new_frames.data());
  for (const uint8_t* end = at + new_frames.size(); at != end;) {
    uint64_t step = 0;
    at = format::get_varint(at, end, step);
    if (at == nullptr) return false;
    if (path_.size() >= most_frames) throw limits::too_deep();
    path_.push_back({(path_.empty() ? 0 : path_.back().frame) + format::unzigzag(step), StackId::empty});
  }
  return true;
}

StackId Definitions::stack_of_path(bool folded) {
  if (path_.empty()) return StackId::empty;
  const auto node_at = [&](size_t place) {
    return StackNode{location_of(path_[place].frame), place == 0 ? StackId::empty : path_[place - 1].stack};
  };
  // One that has just the full depth is marked as cut too, or it would differ from the same with more beyond.
  const uint64_t depth = defined_->set.depth;
  const bool is_cut = depth != 0 && path_.size() >= depth;
  const size_t plain_steps = path_.size() - (is_cut || folded ? 1 : 0);
  for (; resolved_steps_ < plain_steps; ++resolved_steps_)
    path_[resolved_steps_].stack = interner_.stack(node_at(resolved_steps_));
  if (plain_steps == path_.size()) return path_.back().stack;
  StackNode innermost = node_at(plain_steps);
  innermost.kept_frames = static_cast<uint16_t>(is_cut ? depth : 0);
  innermost.folded = folded;
  return interner_.stack(innermost);
}

}  // namespace memlog
