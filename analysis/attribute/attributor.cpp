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
#include "attribute/own_code.h"
#include "attribute/rules.h"
#include "attribute/suppressions.h"
#include "base/shown_name.h"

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
        edition(query.tag_edition),
        stacks(catalog, symbolizer, rules, edition),
        own_code(catalog, stacks, rules, query.sysroot) {}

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

  /// Generated code has an address that means nothing in another run, and a name only if the run had a map.
  static bool is_unknown(const Call* call) { return call == nullptr || call->origin != Call::Origin::native; }

  std::string function_label(const Call* call) {
    if (is_unknown(call)) return std::string(unknown_label);
    if (!call->is_named()) note_lack(lacking_names, *call);
    return stacks.name_of(*call);
  }

  /// Every file of a script has a `<module>`, and may have lambdas.
  std::string own_label(const Call& call) {
    if (call.origin == Call::Origin::native) return function_label(&call);
    const Symbol& symbol = *call.symbol;
    const bool is_anonymous = symbol.function.starts_with('<') || symbol.function.starts_with('(');
    if (!is_anonymous || symbol.file.empty()) return symbol.function;
    return fmt::format("{} in {}", symbol.function, short_paths.shorten(symbol.file, ""));
  }

  /// A label that depends only on the allocating call is made once for all the stacks that have it.
  const std::string* label_of(const Call* call, GroupBy by) {
    const auto make = [&] {
      if (by == GroupBy::line) return intern(line_label(call));
      if (by == GroupBy::module) return intern(is_unknown(call) ? unknown_label : module_label(call->module));
      if (by == GroupBy::own) return intern(own_label(*call));
      return intern(function_label(call));
    };
    const std::string*& label = labels_by_call[by][call];
    return label != nullptr ? label : label = make();
  }

  std::string line_label(const Call* call) {
    if (is_unknown(call)) return std::string(unknown_label);
    const Symbol& symbol = call->in_c_runtime ? symbolizer.symbols_at(call->location).back() : *call->symbol;
    if (symbol.line > 0) {
      std::string line = short_paths.shorten(symbol.file, fmt::format(":{}", symbol.line));
      // Of functions with the same code, the debug information places only one.
      const std::string names = symbol.twins.empty() ? symbol.function : stacks.name_of(*call);
      return names == symbol.function ? line : fmt::format("{} ({})", line, names);
    }
    if (call->is_named() && symbol.file.empty()) note_lack(lacking_lines, *call);
    return function_label(call);
  }

  const std::string* type_in_stack(SiteId id) {
    const std::string*& type = slot_of(types_in_stacks, id);
    if (type != nullptr) return type;
    const Site& site = catalog.sites[id];
    // Nit's tags are the names of types already.
    if (site.tag != NameId::none && site.stack == StackId::empty)
      return type = intern(catalog.names[site.tag]);
    const Call* allocating = stacks.allocating_call(site.stack);
    std::vector<std::string_view> wrappers;
    stacks.find(site.stack, [&](const Call& call) {
      if (&call != allocating && !call.symbol->rust && call.origin == Call::Origin::native)
        wrappers.emplace_back(call.symbol->function);
      return &call == allocating;
    });
    return type = intern(allocated_type(wrappers));
  }

  /// A packed log has the C runtime's files, and must give the tags that the log it was made from gives.
  std::vector<const Rule*> rules_matching(const Call& call) {
    return rules.matching(*call.symbol, call.in_c_runtime ? std::string_view() : call.symbol->file,
                          stacks.module_path(call.module));
  }

  /// The first edition's stacks had no scripts' frames, and ended at generated code.
  [[nodiscard]] bool is_hidden(const Call& call) const {
    return call.origin == Call::Origin::cut ||
           (edition == TagEdition::first && catalog.modules[call.module].is_script);
  }
  bool ends_stack(LocationId location) {
    return edition == TagEdition::first &&
           stacks.calls_at(location).front().origin == Call::Origin::generated;
  }

  /// The tag that the rules give to a location, or null.
  const std::string* ruled_tag_at(LocationId location) {
    std::optional<const std::string*>& tag = slot_of(ruled_tags, location);
    if (tag) return *tag;
    for (const Call& call : stacks.calls_at(location)) {
      for (const Rule* rule : rules_matching(call)) {
        if (!rule->gives_tag() || is_hidden(call)) continue;
        const std::string file = rule->uses_file() ? short_paths.shorten(call.symbol->file, "") : "";
        return *(tag = intern(rule->tag(stacks.name_of(call), module_label(call.module), file)));
      }
    }
    return *(tag = nullptr);
  }

  /// The tag that the user gave, by a scope, a pool or a rule. Otherwise null.
  const std::string* given_tag(const Site& site) {
    if (site.tag != NameId::none) return intern(catalog.names[site.tag]);
    if (!rules.give_tags()) return nullptr;
    const auto decides = [&](LocationId location) {
      return ruled_tag_at(location) != nullptr || ends_stack(location);
    };
    const auto location = ruled_frames.find(catalog, site.stack, decides);
    return location ? ruled_tag_at(*location) : nullptr;
  }

  const std::string* tag_label(const Site& site) {
    const std::string* given = given_tag(site);
    return given != nullptr ? given : label_of(stacks.allocating_call(site.stack), GroupBy::function);
  }

  const Call* named_call_at(LocationId location) {
    for (const Call& call : stacks.calls_at(location)) {
      if (call.is_named() && call.wrapper == Wrapper::none && !call.is_stub()) return &call;
    }
    return nullptr;
  }

  /// The nearest caller with a name. A runtime's tell more than an offset alone, unless every stack has them.
  const Call* caller_of(LocationId location, StackId stack) {
    const auto has_name = [&](LocationId place) { return named_call_at(place) != nullptr; };
    StackLocations rest(catalog, stack);
    inner_frames.start_stack();
    for (; rest != StackLocations::end() && *rest != location; ++rest) inner_frames.meet(*rest);
    std::optional<LocationId> named = named_frames.find(catalog, rest, has_name);
    // A repeat doesn't count, since a folded stack wouldn't have it.
    if (named && inner_frames.has_met(*named)) {
      while (rest != StackLocations::end() && (inner_frames.has_met(*rest) || !has_name(*rest))) ++rest;
      named = rest != StackLocations::end() ? std::optional(*rest) : std::nullopt;
    }
    const Call* caller = named ? named_call_at(*named) : nullptr;
    return caller != nullptr && !caller->starts_thread() ? caller : nullptr;
  }

  NamedCaller describe_caller(LocationId location, StackId stack) {
    const Call* caller = caller_of(location, stack);
    if (caller == nullptr) return {};
    const GroupBy spelling = caller->origin == Call::Origin::native ? GroupBy::function : GroupBy::own;
    return {*label_of(caller, spelling), caller->module == catalog.locations[location].module};
  }

  const std::string* make_label(SiteId id, GroupBy by) {
    const Site& site = catalog.sites[id];
    switch (by) {
      case GroupBy::function:
      case GroupBy::line:
      case GroupBy::module: return label_of(stacks.allocating_call(site.stack), by);
      case GroupBy::type:
        if (const std::string* type = type_in_stack(id); !type->empty()) return type;
        return label_of(stacks.allocating_call(site.stack), GroupBy::function);
      case GroupBy::own:
        if (const Call* own = own_code.innermost_call(site.stack)) return label_of(own, by);
        return tag_label(site);
      default: return tag_label(site);
    }
  }

  bool is_suppressed_at(LocationId location) {
    std::optional<bool>& covered = slot_of(suppressed_locations, location);
    if (!covered) {
      covered = std::ranges::any_of(stacks.calls_at(location), [&](const Call& call) {
        const auto cover = [&](const std::string& name) { return suppressions.cover(name); };
        return cover(call.symbol->function) || cover(call.symbol->signature) ||
               cover(call.symbol->linker_name) || std::ranges::any_of(call.symbol->twins, cover) ||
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
  TagEdition edition;
  CallStacks stacks;
  OwnCode own_code;
  ShortPaths short_paths;
  InnermostMatch ruled_frames;
  InnermostMatch named_frames;
  Repeats inner_frames;
  InnermostMatch suppressed_frames;

  std::deque<std::string> texts;
  std::unordered_map<std::string_view, const std::string*> interned;
  std::map<GroupBy, std::vector<const std::string*>> labels;  ///< By site.
  std::map<GroupBy, std::unordered_map<const Call*, const std::string*>> labels_by_call;
  std::vector<const std::string*> types_in_stacks;  ///< By site.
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
  if (label == nullptr) label = state_->make_label(site, by);
  return *label;
}

std::string_view Attributor::type_in_stack(SiteId site) { return *state_->type_in_stack(site); }

void Attributor::set_type(SiteId site, std::string_view type) {
  slot_of(state_->labels[GroupBy::type], site) = type.empty() ? nullptr : state_->intern(type);
}

std::string_view Attributor::named_caller(SiteId site, GroupBy by) {
  const StackId stack = state_->catalog.sites[site].stack;
  const Call* allocating = state_->stacks.allocating_call(stack);
  if (allocating == nullptr || allocating->is_named() || label(site, by) != allocating->symbol->function)
    return {};
  const Call* caller = state_->caller_of(allocating->location, stack);
  const bool tells = caller != nullptr && !caller->in_c_runtime && caller->origin == Call::Origin::native;
  return tells ? std::string_view(caller->symbol->function) : "";
}

NamedCaller Attributor::caller_of_label(SiteId site, GroupBy by) {
  const StackId stack = state_->catalog.sites[site].stack;
  const Call* call = by == GroupBy::own ? state_->own_code.innermost_call(stack) : nullptr;
  if (call == nullptr) call = state_->stacks.allocating_call(stack);
  if (call == nullptr || call->is_named() || label(site, by) != call->symbol->function) return {};
  return state_->describe_caller(call->location, stack);
}

NamedCaller Attributor::caller_of(LocationId location, StackId stack) {
  return state_->describe_caller(location, stack);
}

Ownership Attributor::ownership(SiteId site) {
  const Site& place = state_->catalog.sites[site];
  if (state_->given_tag(place) != nullptr) return Ownership::own;
  const Call* own = state_->own_code.innermost_call(place.stack);
  if (own == nullptr) return Ownership::unconnected;
  if (own == state_->stacks.allocating_call(place.stack)) return Ownership::own;
  // An offset in a stripped program says less than a library's function does.
  return own->is_named() ? Ownership::called : Ownership::unconnected;
}

bool Attributor::may_be_own(LocationId location) {
  return state_->own_code.may_lie_in(state_->catalog.locations[location].module);
}

bool Attributor::has_tagging_rules() const { return state_->rules.give_tags(); }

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
    const Call call = state_->stacks.call_of(symbol, location);
    frames.push_back({.function = state_->stacks.name_of(call),
                      .file = symbol.file,
                      .line = symbol.line,
                      .module = std::string(state_->stacks.module_name(place.module)),
                      .offset = state_->catalog.modules[place.module].is_script ? 0 : place.address,
                      .inlined = symbol.inlined,
                      .wrapper = call.wrapper != Wrapper::none});
    frames.back().own = state_->own_code.contains(call);
    frames.back().language = symbol.language;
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
    warnings.push_back(
        fmt::format("{} {} have no symbols: install PACKAGE-dbgsym or build with -g for their names, or "
                    "add --rule 'skip=*+0x*' to charge their named callers",
                    lack_of_symbols_opening, brief_list(modules)));
  } else if (const std::set<std::string> others = state_->unexplained(state_->lacking_lines);
             !others.empty()) {
    warnings.push_back(fmt::format(
        "some functions in {} have no line numbers; install debug symbols (PACKAGE-dbgsym) or build with -g",
        brief_list(others)));
  }
  return warnings;
}

}  // namespace memlog
