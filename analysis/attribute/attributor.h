// The attribute stage: which tag, function, line, type or module a site is charged to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "memlog/analysis/query.h"
#include "model/catalog.h"
#include "symbols/symbolizer.h"

namespace memlog {

/// Where a site's tag stands to the user's own code.
enum class Ownership : uint8_t {
  own,          ///< It is a function of that code, or a name that the user gave.
  called,       ///< It is outside, and that code is further out on the stack.
  unconnected,  ///< It is outside, and so is the whole stack.
};

/// The nearest named caller of a function without a symbol.
struct NamedCaller {
  std::string_view function;  ///< Empty if there is none.
  bool in_same_module = false;
};

class Attributor {
 public:
  /// Reads the query's rules and suppressions. Throws Error, with the file and line.
  Attributor(const Catalog& catalog, Symbolizer& symbolizer, const Query& query);
  ~Attributor();

  /// The site's row for `by`: tag, own, function, line, type or module. Valid for the attributor's life.
  const std::string& label(SiteId site, GroupBy by);

  /// The type that the site's stack tells, or empty.
  std::string_view type_in_stack(SiteId site);
  /// Gives a type to a site whose stack tells none. Empty takes it away again.
  void set_type(SiteId site, std::string_view type);

  /// If the site's label is a function without a symbol, the nearest caller that has one. Otherwise empty.
  std::string_view named_caller(SiteId site, GroupBy by);

  /// The same, with where it is.
  NamedCaller caller_of_label(SiteId site, GroupBy by);
  /// The nearest named caller of a location of the stack.
  NamedCaller caller_of(LocationId location, StackId stack);

  Ownership ownership(SiteId site);
  /// Whether any frame there can be of own code. It reads no symbols.
  bool may_be_own(LocationId location);
  /// Whether the user has rules that give tags.
  [[nodiscard]] bool has_tagging_rules() const;

  /// The tag that the rules give to this location by itself, or null.
  const std::string* ruled_tag(LocationId location);

  /// `file:line` as GroupBy::line spells it, or the function if the frame has no line.
  std::string line_label(const Frame& frame);

  /// Whether a suppression, the user's or a default, covers blocks from this site.
  bool is_suppressed(SiteId site);

  /// The location's frames, innermost first, with wrappers marked.
  std::vector<Frame> frames_at(LocationId location);

  /// Rules that have matched nothing, and how to get the names that labels have lacked.
  [[nodiscard]] std::vector<std::string> warnings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace memlog
