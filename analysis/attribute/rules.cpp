#include "attribute/rules.h"

#include <algorithm>

#include "symbols/symbolizer.h"
#include "text/glob.h"

namespace memlog {
namespace {

/// No name has quotes, so they can only be a habit from the shell.
std::string_view unquoted(std::string_view text) {
  text = without_blanks(text);
  const bool quoted = text.size() >= 2 && text.front() == text.back() && (text[0] == '"' || text[0] == '\'');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

std::vector<Rule> read_rules(const Query& query) {
  std::vector<Rule> rules;
  for (const std::filesystem::path& file : query.rule_files) {
    for (ConfigLine& line : read_config_lines(file)) rules.emplace_back(std::move(line), query.tag_edition);
  }
  for (const std::string& text : query.rule_lines) {
    for (ConfigLine& line : split_config_lines(text, "--rule"))
      rules.emplace_back(std::move(line), query.tag_edition);
  }
  return rules;
}

std::vector<std::string_view> globs_of(const std::vector<Rule>& rules) {
  std::vector<std::string_view> globs;
  for (const Rule& rule : rules) globs.emplace_back(rule.glob());
  return globs;
}

}  // namespace

Rule::Rule(ConfigLine line, TagEdition edition) : line_(std::move(line)) {
  const std::string_view text = line_.text;
  const size_t equals = text.find('=');
  if (equals == std::string_view::npos) line_.reject("expected TAG = GLOB");
  const std::string_view tag = unquoted(text.substr(0, equals));
  glob_ = unquoted(text.substr(equals + 1));
  if (tag.empty()) line_.reject("expected a tag before the '='");
  if (glob_.empty()) line_.reject("expected a glob after the '='");
  if (glob_.starts_with('=')) line_.reject("expected a single '=' between the tag and the glob");
  // In quotes it is a tag like any other, as it always was in the first edition.
  names_own_code_ = edition != TagEdition::first && is_keyword(without_blanks(text.substr(0, equals)), "own");
  if (!names_own_code_ && !is_keyword(tag, "skip")) parse_tag(tag);
}

void Rule::parse_tag(std::string_view tag) {
  while (!tag.empty()) {
    if (!tag.starts_with('{')) {
      parts_.push_back({Field::text, std::string(tag.substr(0, tag.find('{')))});
      tag.remove_prefix(parts_.back().text.size());
      continue;
    }
    const size_t close = tag.find('}');
    if (close == std::string_view::npos) line_.reject("expected a '}' to close the placeholder");
    const std::string_view name = without_blanks(tag.substr(1, close - 1));
    if (is_keyword(name, "function")) {
      parts_.push_back({Field::function, {}});
    } else if (is_keyword(name, "module")) {
      parts_.push_back({Field::module, {}});
    } else if (is_keyword(name, "file")) {
      parts_.push_back({Field::file, {}});
    } else {
      line_.reject("expected the placeholder {function}, {module} or {file}");
    }
    tag.remove_prefix(close + 1);
  }
}

bool Rule::uses_file() const {
  return std::ranges::any_of(parts_, [](const Part& part) { return part.field == Field::file; });
}

std::string Rule::tag(std::string_view function, std::string_view module, std::string_view file) const {
  std::string tag;
  for (const Part& part : parts_) {
    switch (part.field) {
      case Field::text: tag += part.text; break;
      case Field::function: tag += function; break;
      case Field::module: tag += module; break;
      case Field::file: tag += file; break;
    }
  }
  return tag;
}

Rules::Rules(const Query& query)
    : rules_(read_rules(query)),
      index_(globs_of(rules_), "*?"),
      knows_twins_(query.tag_edition != TagEdition::first),
      give_tags_(std::ranges::any_of(rules_, &Rule::gives_tag)),
      name_own_code_(std::ranges::any_of(rules_, &Rule::names_own_code)),
      has_matched_(rules_.size()) {}

const std::vector<uint32_t>& Rules::places_matching(std::string_view text) {
  if (const auto known = places_by_text_.find(text); known != places_by_text_.end()) return known->second;
  std::vector<uint32_t> places = index_.candidates(text);
  std::erase_if(places, [&](uint32_t place) {
    return text.empty() || !text::glob_matches(rules_[place].glob(), text);
  });
  return places_by_text_[texts_.emplace_back(text)] = std::move(places);
}

std::vector<const Rule*> Rules::matching(const Symbol& symbol, std::string_view file,
                                         std::string_view module_path) {
  std::vector<const Rule*> found;
  if (rules_.empty()) return found;
  const auto add = [&](uint32_t place) {
    if (file.empty() && rules_[place].uses_file()) return;
    found.push_back(&rules_[place]);
    has_matched_[place] = true;
  };
  const auto add_all = [&](std::string_view name) { std::ranges::for_each(places_matching(name), add); };
  std::ranges::for_each(
      std::initializer_list<std::string_view>{symbol.function, symbol.linker_name, file, file_name_of(file)},
      add_all);
  if (knows_twins_) std::ranges::for_each(symbol.twins, add_all);
  // A glob for a source folder must not catch a whole program that happens to have been built there.
  for (const bool is_path : {false, true}) {
    for (const uint32_t place : places_matching(is_path ? module_path : file_name_of(module_path))) {
      if (rules_[place].glob().starts_with('/') == is_path) add(place);
    }
  }
  std::ranges::sort(found);
  return found;
}

std::vector<const Rule*> Rules::unmatched() const {
  std::vector<const Rule*> unmatched;
  for (size_t place = 0; place < rules_.size(); ++place) {
    if (!has_matched_[place]) unmatched.push_back(&rules_[place]);
  }
  return unmatched;
}

}  // namespace memlog
