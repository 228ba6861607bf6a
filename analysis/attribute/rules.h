// The user's tagging rules: `TAG = GLOB`.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "attribute/config_lines.h"
#include "memlog/analysis/query.h"
#include "symbols/symbolizer.h"

namespace memlog {

class Rule {
 public:
  /// Throws Error.
  explicit Rule(ConfigLine line);

  [[nodiscard]] const ConfigLine& line() const { return line_; }
  /// Whether the rule adds a wrapper instead of giving a tag.
  [[nodiscard]] bool skips() const { return parts_.empty(); }
  [[nodiscard]] bool uses_file() const;
  [[nodiscard]] bool matches(const Symbol& symbol, std::string_view module_path) const;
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
};

/// The rules of the query's files, and then those given one by one. Throws Error.
std::vector<Rule> read_rules(const Query& query);

}  // namespace memlog
