#include "read/trace/definitions.h"

#include <algorithm>

#include "format/layout.h"
#include "format/varint.h"
#include "read/limits.h"

namespace memlog {

void Definitions::define(const format::Module& record) {
  const uint64_t end = record.start + std::min(record.size_bytes, UINT64_MAX - record.start);
  auto first = modules_.lower_bound(record.start);
  if (first != modules_.begin() && std::prev(first)->second.end > record.start) --first;
  modules_.erase(first, modules_.lower_bound(end));
  const ModuleId module = interner_.module(
      {std::string(record.path), std::string(record.build_id), record.file_bytes, record.modified_ns});
  modules_[record.start] = {end, record.load_bias, module};
  resolved_steps_ = 0;
}

void Definitions::define(const format::Name& record) {
  NameId parent = names_[record.parent];
  if (record.parent != 0 && parent == NameId::none) parent = interner_.name("?");
  names_.define(record.id, interner_.scope(parent, record.text));
}

LocationId Definitions::location_of(uint64_t return_address) {
  const uint64_t address = return_address - 1;
  const auto after = modules_.upper_bound(address);
  if (after != modules_.begin()) {
    const Mapping& mapping = std::prev(after)->second;
    if (address < mapping.end) return interner_.location({mapping.module, address - mapping.load_bias});
  }
  return interner_.location({ModuleId::none, address});
}

bool Definitions::define(const format::Stack& record) {
  if (record.shared_frames > path_.size()) return false;
  path_.resize(record.shared_frames);
  resolved_steps_ = std::min(resolved_steps_, path_.size());

  const auto* at = reinterpret_cast<const uint8_t*>(record.frames.data());
  for (const uint8_t* end = at + record.frames.size(); at != end;) {
    uint64_t step = 0;
    at = format::get_varint(at, end, step);
    if (at == nullptr) return false;
    if (path_.size() == format::max_stack_frames) throw limits::too_deep();
    path_.push_back({(path_.empty() ? 0 : path_.back().frame) + format::unzigzag(step), StackId::empty});
  }

  StackId stack = resolved_steps_ == 0 ? StackId::empty : path_[resolved_steps_ - 1].stack;
  for (; resolved_steps_ < path_.size(); ++resolved_steps_) {
    Step& step = path_[resolved_steps_];
    stack = step.stack = interner_.stack({location_of(step.frame), stack});
  }
  stacks_.define(record.id, {.id = stack});
  return true;
}

}  // namespace memlog
