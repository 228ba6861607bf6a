// A stream's own ids for stacks and names, and its module map, translated to the catalog's.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "format/records.h"
#include "read/interner.h"

namespace memlog {

/// Ids count up, so they index a vector. Those after a lost chunk's gap go to a map, so that memory follows
/// the definitions that a log holds and not the ids that it claims.
template <class Value>
class DefinitionTable {
 public:
  void define(uint64_t id, const Value& value) {
    if (id == dense_.size()) dense_.push_back(value);
    if (id > dense_.size()) sparse_.emplace(id, value);
  }

  /// An id that was never defined gives what id 0 does.
  Value& operator[](uint64_t id) { return id < dense_.size() ? dense_[id] : find_sparse(id); }

 private:
  [[gnu::noinline]] Value& find_sparse(uint64_t id) {
    const auto found = sparse_.find(id);
    return found == sparse_.end() ? dense_.front() : found->second;
  }

  std::vector<Value> dense_{Value{}};
  std::unordered_map<uint64_t, Value> sparse_;
};

class Definitions {
 public:
  explicit Definitions(Interner& interner) : interner_(interner) {}

  void start_chunk() { path_.clear(); }

  void define(const format::Module& record);
  void define(const format::Name& record);
  /// False if the record is malformed. Throws limits::Exceeded.
  bool define(const format::Stack& record);

  NameId name(uint64_t id) { return names_[id]; }

  SiteId site(uint64_t stack_id, NameId tag) {
    Stack& stack = stacks_[stack_id];
    if (stack.tag != tag) [[unlikely]] {
      stack.site = interner_.site({stack.id, tag});
      stack.tag = tag;
    }
    return stack.site;
  }

 private:
  /// With the site that it last made, as a stack is nearly always used under one tag.
  struct Stack {
    StackId id = StackId::empty;
    NameId tag = NameId{UINT32_MAX};
    SiteId site = SiteId::unknown;
  };
  struct Mapping {
    uint64_t end;
    uint64_t load_bias;
    ModuleId module;
  };
  struct Step {
    uint64_t frame;
    StackId stack;
  };

  LocationId location_of(uint64_t return_address);

  Interner& interner_;
  DefinitionTable<Stack> stacks_;
  DefinitionTable<NameId> names_;
  std::map<uint64_t, Mapping> modules_;  // By start.
  std::vector<Step> path_;               // The chunk's previous stack, outermost first.
  size_t resolved_steps_ = 0;            // How many of them were resolved with the present modules.
};

}  // namespace memlog
