// The user's tagging rules: `TAG = GLOB`.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "attribute/config_lines.h"
#include "attribute/pattern_index.h"
#include "memlog/analysis/query.h"
#include "model/catalog.h"

namespace memlog {

class Rule {
 public:
  /// Throws Error.
  Rule(ConfigLine line, TagEdition edition);

  [[nodiscard]] const ConfigLine& line() const { return line_; }
  // A rule does one of these three things.
  [[nodiscard]] bool gives_tag() const { return !parts_.empty(); }
  [[nodiscard]] bool skips() const { return !gives_tag() && !names_own_code_; }
  [[nodiscard]] bool names_own_code() const { return names_own_code_; }
  [[nodiscard]] bool uses_file() const;
  [[nodiscard]] const std::string& glob() const { return glob_; }
  /// The tag, with its placeholders filled in.
  [[nodiscard]] std::string tag(std::string_view function, std::string_view module,
                                std::string_view file) const;

 private:
  enum class Field : uint8_t { text, function, module, file };
  struct Part {
    Field field;
    std::string text;
  };

  void parse_tag(std::string_view tag);

  ConfigLine line_;
  std::string glob_;
  std::vector<Part> parts_;
  bool names_own_code_ = false;
};

/// The rules of a query's files, and then those given one by one.
class Rules {
 public:
  /// Throws Error.
  explicit Rules(const Query& query);

  [[nodiscard]] bool give_tags() const { return give_tags_; }
  [[nodiscard]] bool name_own_code() const { return name_own_code_; }

  /// The rules that match a function under any of its names, in order. `file` and `module_path` may be empty.
  std::vector<const Rule*> matching(const Symbol& symbol, std::string_view file,
                                    std::string_view module_path);
  /// Those that `matching` has never returned.
  [[nodiscard]] std::vector<const Rule*> unmatched() const;

 private:
  const std::vector<uint32_t>& places_matching(std::string_view text);

  std::vector<Rule> rules_;
  PatternIndex index_;
  bool knows_twins_;
  bool give_tags_;
  bool name_own_code_;
  std::vector<bool> has_matched_;
  std::deque<std::string> texts_;
  std::unordered_map<std::string_view, std::vector<uint32_t>> places_by_text_;
};

}  // namespace memlog
