// A stream's ids for stacks and names, and its module map, translated to the catalog's.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "format/records.h"
#include "format/scripts.h"
#include "read/interner.h"

namespace memlog {

/// Ids count up, if not quite in order where threads share them, so they index a vector. Those after a lost
/// chunk's gap go to a map, so that memory follows the definitions that a log holds and not the ids that it
/// claims.
template <class Value>
class DefinitionTable {
 public:
  void define(uint64_t id, const Value& value) {
    if (id == 0) return;
    if (id >= dense_.size() + widest_gap) return void(sparse_.emplace(id, value));
    if (id >= dense_.size()) dense_.resize(id + 1);
    dense_[id] = value;
    for (; !sparse_.empty() && sparse_.begin()->first <= dense_.size(); sparse_.erase(sparse_.begin())) {
      if (sparse_.begin()->first == dense_.size()) dense_.emplace_back();
      dense_[sparse_.begin()->first] = sparse_.begin()->second;
    }
  }

  /// An id that was never defined gives what id 0 does.
  Value& operator[](uint64_t id) { return id < dense_.size() ? dense_[id] : find_sparse(id); }

 private:
  friend class Handover;

  static constexpr size_t widest_gap = 16;

  [[gnu::noinline]] Value& find_sparse(uint64_t id) {
    const auto found = sparse_.find(id);
    return found == sparse_.end() ? dense_.front() : found->second;
  }

  std::vector<Value> dense_{Value{}};
  std::map<uint64_t, Value> sparse_;
};

/// The stacks of one format::StackSet.
struct DefinedStacks {
  /// With the site that it last made, as a stack is nearly always used under one tag.
  struct Stack {
    StackId id = StackId::empty;
    NameId entry = NameId::none;
    NameId tag = NameId{UINT32_MAX};
    SiteId site = SiteId::unknown;
  };

  format::StackSet set{};
  DefinitionTable<Stack> stacks;
};

class ScriptFrames;

class Definitions {
 public:
  /// `latest_of_process` is shared by the process's streams. An earlier set goes when the last has left it.
  Definitions(Interner& interner, std::shared_ptr<DefinedStacks>& latest_of_process, ScriptFrames& scripts)
      : interner_(interner), latest_of_process_(latest_of_process), scripts_(scripts) {}

  void start_chunk();

  // Each returns false if the record is malformed, and throws limits::Exceeded.
  bool define(const format::Module& record);
  bool define(const format::Function& record);
  bool define(const format::ScriptFrame& record);
  bool define(const format::PerfMapSize& record);
  bool define(const format::Name& record);
  bool define(const format::StackSet& record);
  bool define(const format::NextStack& record);
  bool define(const format::Stack& record);

  NameId name(uint64_t id) { return names_[id]; }

  /// False for a stack that another stream may be yet to define.
  bool knows_stack(uint64_t id) { return defined_->stacks[id].id != StackId::empty || id == 0; }

  SiteId site(uint64_t stack_id, NameId tag) {
    DefinedStacks::Stack& stack = defined_->stacks[stack_id];
    if (stack.tag != tag) [[unlikely]] {
      stack.site = interner_.site({stack.id, tag, stack.entry});
      stack.tag = tag;
    }
    return stack.site;
  }

 private:
  friend class Handover;

  struct Mapping {
    uint64_t end;
    uint64_t load_bias;
    ModuleId module;
  };
  struct Step {
    uint64_t frame;
    StackId stack;
  };

  [[nodiscard]] const Mapping* mapping_at(uint64_t address) const;
  LocationId location_of(uint64_t return_address);
  void note_cut(bool is_sample);
  bool change_path(uint64_t shared_frames, std::string_view new_frames);
  StackId stack_of_path(bool folded);

  Interner& interner_;
  std::shared_ptr<DefinedStacks>& latest_of_process_;
  ScriptFrames& scripts_;
  std::optional<uint64_t> perf_map_bytes_;
  std::shared_ptr<DefinedStacks> defined_ = std::make_shared<DefinedStacks>();
  DefinitionTable<NameId> names_;
  std::map<uint64_t, Mapping> modules_;  // By start.
  std::vector<Step> path_;               // The chunk's previous stack, outermost first.
  size_t resolved_steps_ = 0;            // How many of them were resolved with the present modules.
  uint64_t previous_id_ = 0;
};

}  // namespace memlog
