#include "attribute/attributor.h"

#include <fmt/format.h>

#include <algorithm>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <unordered_map>

#include "attribute/allocated_type.h"
#include "attribute/call_stacks.h"
#include "attribute/rules.h"
#include "attribute/suppressions.h"

namespace memlog {
namespace {

constexpr std::string_view unknown_label = "?";

/// The catalog grows while a log is read, so a table beside it grows on demand.
template <class Value, class Id>
Value& slot_of(std::vector<Value>& table, Id id) {
  if (index_of(id) >= table.size()) table.resize(index_of(id) + 1);
  return table[index_of(id)];
}

/// "a", "a, b", or "a, b, c and 4 more".
std::string brief_list(const std::set<std::string>& names) {
  constexpr size_t most_shown = 3;
  std::string list;
  size_t shown = 0;
  for (const std::string& name : names) {
    if (shown == most_shown) return fmt::format("{} and {} more", list, names.size() - shown);
    list.append(shown++ > 0 ? ", " : "").append(name);
  }
  return list;
}

/// Shows source files by name alone, yet never gives two files one name.
class ShortPaths {
 public:
  /// The shortest tail of the path that, followed by `suffix`, stands for no other path.
  std::string shorten(const std::string& path, std::string_view suffix) {
    for (size_t slash = path.rfind('/'); slash != std::string::npos && slash > 0;
         slash = path.rfind('/', slash - 1)) {
      const auto [entry, is_new] = owners_.try_emplace(path.substr(slash + 1).append(suffix), path);
      if (entry->second == path) return entry->first;
    }
    return owners_.try_emplace(path + std::string(suffix), path).first->first;
  }

 private:
  std::unordered_map<std::string, std::string> owners_;
};

}  // namespace

struct Attributor::State {
  State(const Catalog& catalog, Symbolizer& symbolizer, const Query& query)
      : catalog(catalog),
        symbolizer(symbolizer),
        rules(query),
        suppressions(query.suppression_files),
        stacks(catalog, symbolizer, rules) {}

  const std::string* intern(std::string_view label) {
    if (const auto known = interned.find(label); known != interned.end()) return known->second;
    const std::string& text = texts.emplace_back(label);
    return interned[text] = &text;
  }

  std::string_view module_label(ModuleId module) const {
    return module == ModuleId::none ? unknown_label : stacks.module_name(module);
  }

  /// The runtimes are on every program's stacks, and the reader can't be expected to want their insides.
  void note_lack(std::set<std::string>& lacking, const Call& call) const {
    const std::string_view module = stacks.module_name(call.module);
    if (!call.in_c_runtime && !is_cpp_runtime(module)) lacking.emplace(stacks.module_path(call.module));
  }

  std::string_view function_label(const Call* call) {
    // Generated code has an address that means nothing in another run.
    if (call == nullptr || call->module == ModuleId::none) return unknown_label;
    if (!call->is_named()) note_lack(lacking_names, *call);
    return call->symbol->function;
  }

  /// A label that depends only on the allocating call is made once for all the stacks that have it.
  const std::string* label_of(const Call* call, GroupBy by) {
    const auto make = [&] {
      if (by == GroupBy::line) return intern(line_label(call));
      if (by == GroupBy::module) return intern(call != nullptr ? module_label(call->module) : unknown_label);
      return intern(function_label(call));
    };
    const std::string*& label = labels_by_call[by][call];
    return label != nullptr ? label : label = make();
  }

  std::string line_label(const Call* call) {
    if (call == nullptr) return std::string(unknown_label);
    const Symbol& symbol = call->in_c_runtime ? symbolizer.symbols_at(call->location).back() : *call->symbol;
    if (symbol.line > 0) return short_paths.shorten(symbol.file, fmt::format(":{}", symbol.line));
    if (call->is_named() && symbol.file.empty()) note_lack(lacking_lines, *call);
    return std::string(function_label(call));
  }

  std::string type_label(const Site& site) {
    // Nit's tags are the names of types already.
    if (site.tag != NameId::none && site.stack == StackId::empty) return catalog.names[site.tag];
    const Call* allocating = stacks.allocating_call(site.stack);
    std::vector<std::string_view> wrappers;
    stacks.find(site.stack, [&](const Call& call) {
      if (&call != allocating && !call.symbol->rust) wrappers.emplace_back(call.symbol->function);
      return &call == allocating;
    });
    std::string type = allocated_type(wrappers);
    return type.empty() ? std::string(function_label(allocating)) : type;
  }

  /// A packed log has the C runtime's files, and must give the tags that the log it was made from gives.
  std::vector<const Rule*> rules_matching(const Call& call) {
    return rules.matching(call.symbol->function, call.in_c_runtime ? std::string_view() : call.symbol->file,
                          stacks.module_path(call.module));
  }

  /// The tag that the rules give to a location, or null.
  const std::string* ruled_tag_at(LocationId location) {
    std::optional<const std::string*>& tag = slot_of(ruled_tags, location);
    if (tag) return *tag;
    for (const Call& call : stacks.calls_at(location)) {
      for (const Rule* rule : rules_matching(call)) {
        if (rule->skips()) continue;
        const std::string file = rule->uses_file() ? short_paths.shorten(call.symbol->file, "") : "";
        return *(tag = intern(rule->tag(call.symbol->function, module_label(call.module), file)));
      }
    }
    return *(tag = nullptr);
  }

  const std::string* tag_label(const Site& site) {
    if (site.tag != NameId::none) return intern(catalog.names[site.tag]);
    if (rules.give_tags()) {
      const auto has_tag = [&](LocationId location) { return ruled_tag_at(location) != nullptr; };
      if (const auto location = ruled_frames.find(catalog, site.stack, has_tag))
        return ruled_tag_at(*location);
    }
    return label_of(stacks.allocating_call(site.stack), GroupBy::function);
  }

  const std::string* make_label(const Site& site, GroupBy by) {
    switch (by) {
      case GroupBy::function:
      case GroupBy::line:
      case GroupBy::module: return label_of(stacks.allocating_call(site.stack), by);
      case GroupBy::type: return intern(type_label(site));
      default: return tag_label(site);
    }
  }

  bool is_suppressed_at(LocationId location) {
    std::optional<bool>& covered = slot_of(suppressed_locations, location);
    if (!covered) {
      covered = std::ranges::any_of(stacks.calls_at(location), [&](const Call& call) {
        return suppressions.cover(call.symbol->function) || suppressions.cover(call.symbol->signature) ||
               (!call.in_c_runtime && suppressions.cover(call.symbol->file)) ||
               suppressions.cover(stacks.module_path(call.module));
      });
    }
    return *covered;
  }

  bool is_suppressed(const Site& site) {
    if (!suppressions.empty()) {
      const auto is_covered = [&](LocationId location) { return is_suppressed_at(location); };
      if (suppressions.cover(catalog.names[site.tag]) ||
          suppressions.cover_entry(catalog.names[site.entry]) ||
          suppressed_frames.find(catalog, site.stack, is_covered))
        return true;
    }
    return is_runtime_block(stacks, site.stack);
  }

  /// Looks at every frame, since a rule that another one has overruled is no mistake.
  std::vector<const Rule*> unmatched_rules() {
    if (rules.unmatched().empty()) return {};
    for (size_t location = 0; location < catalog.locations.size(); ++location) {
      for (const Call& call : stacks.calls_at(static_cast<LocationId>(location))) rules_matching(call);
    }
    return rules.unmatched();
  }

  /// The names of those modules that the symbolizer hasn't already explained.
  std::set<std::string> unexplained(const std::set<std::string>& paths) const {
    const std::vector<std::string> explained = symbolizer.warnings();
    std::set<std::string> names;
    for (const std::string& path : paths) {
      const auto is_about = [&](const std::string& warning) { return warning.starts_with(path + ' '); };
      if (std::ranges::none_of(explained, is_about)) names.emplace(file_name_of(path));
    }
    return names;
  }

  const Catalog& catalog;
  Symbolizer& symbolizer;
  Rules rules;
  Suppressions suppressions;
  CallStacks stacks;
  ShortPaths short_paths;
  InnermostMatch ruled_frames;
  InnermostMatch suppressed_frames;

  std::deque<std::string> texts;
  std::unordered_map<std::string_view, const std::string*> interned;
  std::map<GroupBy, std::vector<const std::string*>> labels;  ///< By site.
  std::map<GroupBy, std::unordered_map<const Call*, const std::string*>> labels_by_call;
  std::vector<std::optional<bool>> suppressed_sites;
  std::vector<std::optional<const std::string*>> ruled_tags;  ///< By location.
  std::vector<std::optional<bool>> suppressed_locations;
  std::set<std::string> lacking_names;  ///< Modules' paths.
  std::set<std::string> lacking_lines;
};

Attributor::Attributor(const Catalog& catalog, Symbolizer& symbolizer, const Query& query)
    : state_(std::make_unique<State>(catalog, symbolizer, query)) {}

Attributor::~Attributor() = default;

const std::string& Attributor::label(SiteId site, GroupBy by) {
  const std::string*& label = slot_of(state_->labels[by], site);
  if (label == nullptr) label = state_->make_label(state_->catalog.sites[site], by);
  return *label;
}

std::string_view Attributor::named_caller(SiteId site, GroupBy by) {
  const StackId stack = state_->catalog.sites[site].stack;
  const Call* allocating = state_->stacks.allocating_call(stack);
  if (allocating == nullptr || allocating->is_named() || label(site, by) != allocating->symbol->function)
    return {};
  bool is_past = false;
  const Call* caller = state_->stacks.find(stack, [&](const Call& call) {
    is_past = is_past || &call == allocating;
    return is_past && call.is_named() && call.wrapper == Wrapper::none;
  });
  // Every stack starts in the C runtime, which tells nobody anything.
  return caller != nullptr && !caller->in_c_runtime ? std::string_view(caller->symbol->function) : "";
}

const std::string* Attributor::ruled_tag(LocationId location) { return state_->ruled_tag_at(location); }

std::string Attributor::line_label(const Frame& frame) {
  if (frame.line == 0) return frame.function;
  return state_->short_paths.shorten(frame.file, fmt::format(":{}", frame.line));
}

bool Attributor::is_suppressed(SiteId site) {
  std::optional<bool>& suppressed = slot_of(state_->suppressed_sites, site);
  if (!suppressed) suppressed = state_->is_suppressed(state_->catalog.sites[site]);
  return *suppressed;
}

std::vector<Frame> Attributor::frames_at(LocationId location) {
  const Location& place = state_->catalog.locations[location];
  std::vector<Frame> frames;
  for (const Symbol& symbol : state_->symbolizer.symbols_at(location)) {
    frames.push_back({.function = symbol.function,
                      .file = symbol.file,
                      .line = symbol.line,
                      .module = std::string(state_->stacks.module_name(place.module)),
                      .offset = place.address,
                      .inlined = symbol.inlined,
                      .wrapper = state_->stacks.wrapper_kind_of(symbol, place.module) != Wrapper::none});
  }
  return frames;
}

std::vector<std::string> Attributor::warnings() const {
  std::vector<std::string> warnings;
  for (const Rule* rule : state_->unmatched_rules()) {
    warnings.push_back(
        fmt::format("{}: the rule '{}' matched nothing", rule->line().origin, rule->line().text));
  }
  if (const std::set<std::string> modules = state_->unexplained(state_->lacking_names); !modules.empty()) {
    warnings.push_back(fmt::format(
        "some functions in {} have no symbols: install PACKAGE-dbgsym or build with -g for their names, or "
        "add --rule 'skip=*+0x*' to charge their named callers",
        brief_list(modules)));
  } else if (const std::set<std::string> others = state_->unexplained(state_->lacking_lines);
             !others.empty()) {
    warnings.push_back(fmt::format(
        "some functions in {} have no line numbers; install debug symbols (PACKAGE-dbgsym) or build with -g",
        brief_list(others)));
  }
  return warnings;
}

}  // namespace memlog
