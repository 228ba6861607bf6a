#include "symbols/cpp_names.h"

#include <algorithm>
#include <cctype>
#include <utility>

namespace memlog {
namespace {

constexpr size_t npos = std::string_view::npos;

/// Deeper arguments are left as they are, which bounds the recursion and its time.
constexpr int max_nesting = 32;

using Spelling = std::pair<std::string_view, std::string_view>;

/// GCC's debug information against the demangler.
constexpr Spelling integer_spellings[] = {
    {"long long unsigned int", "unsigned long long"},
    {"long unsigned int", "unsigned long"},
    {"short unsigned int", "unsigned short"},
    {"long long int", "long long"},
    {"long int", "long"},
    {"short int", "short"},
};

constexpr Spelling aliases[] = {
    {"std::basic_string<char>", "std::string"},        {"std::basic_string<wchar_t>", "std::wstring"},
    {"std::basic_string<char8_t>", "std::u8string"},   {"std::basic_string<char16_t>", "std::u16string"},
    {"std::basic_string<char32_t>", "std::u32string"}, {"std::basic_string_view<char>", "std::string_view"},
    {"std::basic_ostream<char>", "std::ostream"},      {"std::basic_istream<char>", "std::istream"},
};

constexpr std::string_view silent_namespaces[] = {"(anonymous namespace)::", "__cxx11::", "__1::", "_V2::"};

bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

bool starts_word(std::string_view text, size_t at) { return at == 0 || !is_word_character(text[at - 1]); }

/// The length of an operator's name at `at`, or 0. Its brackets pair with nothing.
size_t operator_length(std::string_view text, size_t at) {
  constexpr std::string_view keyword = "operator";
  constexpr std::string_view signs[] = {
      "<=>", "<<=", ">>=", "->*", "<<", ">>", "<=", ">=", "->", "()", "[]", "<", ">", ","};
  if (text[at] != 'o' || !text.substr(at).starts_with(keyword) || !starts_word(text, at)) return 0;
  for (const std::string_view sign : signs) {
    if (text.substr(at + keyword.size()).starts_with(sign)) return keyword.size() + sign.size();
  }
  return 0;
}

/// Where the piece at `at` ends: an operator's name, a bracket with all that it encloses, or one character.
size_t piece_end(std::string_view text, size_t at) {
  size_t angles = 0;
  size_t others = 0;
  do {
    if (const size_t length = operator_length(text, at); length > 0) {
      at += length;
      continue;
    }
    // Within other brackets, `<` and `>` may be comparisons or an arrow.
    const char c = text[at++];
    if (c == '(' || c == '{' || c == '[') ++others;
    if ((c == ')' || c == '}' || c == ']') && others > 0) --others;
    if (c == '<' && others == 0) ++angles;
    if (c == '>' && others == 0 && angles > 0) --angles;
  } while (at < text.size() && angles + others > 0);
  return at;
}

std::string_view trimmed(std::string_view text) {
  while (text.starts_with(' ')) text.remove_prefix(1);
  while (text.ends_with(' ')) text.remove_suffix(1);
  return text;
}

/// The comma-separated items between a pair of brackets.
std::vector<std::string_view> items_of(std::string_view group) {
  const std::string_view list = group.substr(1, group.size() - 2);
  std::vector<std::string_view> items;
  for (size_t start = 0, at = 0; start < list.size(); start = ++at) {
    while (at < list.size() && list[at] != ',') at = piece_end(list, at);
    items.push_back(trimmed(list.substr(start, at - start)));
  }
  return items;
}

/// Whether an argument of a standard template is the one that it would have by default.
bool is_default(std::string_view name, const std::string& argument, const std::string& first) {
  if (!name.starts_with("std::") || name == "std::pair" || name == "std::tuple") return false;
  if (name == "std::queue" || name == "std::stack") return argument == "std::deque<" + first + ">";
  if (argument.starts_with("std::allocator<")) return true;
  constexpr std::string_view defaults[] = {"std::char_traits<", "std::less<", "std::hash<", "std::equal_to<",
                                           "std::default_delete<"};
  return std::ranges::any_of(
      defaults, [&](std::string_view opening) { return argument == std::string(opening) + first + ">"; });
}

/// `char const*` becomes `const char*`.
std::string with_const_first(std::string type) {
  constexpr std::string_view qualifier = " const";
  for (size_t at = 0; at < type.size() && type[at] != '*' && type[at] != '('; at = piece_end(type, at)) {
    const size_t end = at + qualifier.size();
    if (type.compare(at, qualifier.size(), qualifier) == 0 && !is_word_character(type[end])) {
      return "const " + type.erase(at, qualifier.size());
    }
  }
  return type;
}

/// Rewrites one name or type from left to right.
class Shortener {
 public:
  Shortener(std::string_view text, int nesting) : text_(text), nesting_(nesting) {}

  std::string run() && {
    if (nesting_ > max_nesting) return std::string(text_);
    while (at_ < text_.size()) {
      if (starts_word(text_, at_) && rewrite_word()) continue;
      const std::string_view piece = text_.substr(at_, piece_end(text_, at_) - at_);
      at_ += piece.size();
      rewrite_piece(piece);
    }
    return std::move(out_);
  }

 private:
  bool consume(std::string_view prefix) {
    if (!text_.substr(at_).starts_with(prefix)) return false;
    at_ += prefix.size();
    return true;
  }

  bool rewrite_word() {
    for (const std::string_view name : silent_namespaces) {
      if (consume(name)) return true;
    }
    for (const auto& [spelling, usual] : integer_spellings) {
      const size_t end = at_ + spelling.size();
      if ((end < text_.size() && is_word_character(text_[end])) || !consume(spelling)) continue;
      out_ += usual;
      return true;
    }
    // Clang numbers a file's lambdas $_0, $_1..., so any edit above one would rename it.
    if (!consume("$_")) return false;
    at_ = std::min(text_.find_first_not_of("0123456789", at_), text_.size());
    add_lambda("");
    return true;
  }

  void rewrite_piece(std::string_view piece) {
    if (piece.starts_with("[abi:")) return;
    if (piece.starts_with("{lambda") && piece.rfind('#') != npos) {
      const size_t number = piece.rfind('#');
      add_lambda(piece.substr(number, piece.size() - number - 1));
    } else if (piece.starts_with("<lambda(") || piece.starts_with("(lambda at ") || piece == "{lambda}") {
      add_lambda("");
    } else if (piece.starts_with('<') && piece.ends_with('>')) {
      add_template_arguments(piece);
    } else if (piece.starts_with('(') && piece.ends_with(')')) {
      if (!consume_end_of_enclosing_function()) out_ += "(" + joined(shortened_items(piece)) + ")";
    } else {
      out_ += piece;
    }
  }

  void add_lambda(std::string_view number) {
    out_.append("{lambda").append(number).append("}");
    // A generic lambda's body has template arguments too.
    if (consume("::operator()") && text_.substr(at_).starts_with('<')) at_ = piece_end(text_, at_);
  }

  /// After the parameters in `parse(int) const::Local`.
  bool consume_end_of_enclosing_function() {
    const size_t start = at_;
    while (consume(" const") || consume(" volatile") || consume(" &&") || consume(" &")) {
    }
    if (text_.substr(at_).starts_with("::")) return true;
    at_ = start;
    return false;
  }

  void add_template_arguments(std::string_view group) {
    size_t name_start = out_.size();
    while (name_start > 0 && (is_word_character(out_[name_start - 1]) || out_[name_start - 1] == ':')) {
      --name_start;
    }
    std::vector<std::string> arguments = shortened_items(group);
    const std::string name = out_.substr(name_start);
    while (arguments.size() > 1 && is_default(name, arguments.back(), arguments.front()))
      arguments.pop_back();
    out_ += "<" + joined(arguments) + ">";
    for (const auto& [spelling, alias] : aliases) {
      if (std::string_view(out_).substr(name_start) == spelling) out_.replace(name_start, npos, alias);
    }
  }

  [[nodiscard]] std::vector<std::string> shortened_items(std::string_view group) const {
    std::vector<std::string> items;
    for (const std::string_view item : items_of(group)) {
      if (!item.empty()) items.push_back(with_const_first(Shortener(item, nesting_ + 1).run()));
    }
    return items;
  }

  static std::string joined(const std::vector<std::string>& items) {
    std::string list;
    for (const std::string& item : items) list.append(list.empty() ? "" : ", ").append(item);
    return list;
  }

  std::string_view text_;
  int nesting_;
  size_t at_ = 0;
  std::string out_;
};

}  // namespace

std::string shorten_cpp_name(std::string_view name) { return Shortener(name, 0).run(); }

std::string without_template_arguments(std::string_view name) {
  std::string bare;
  for (size_t at = 0, end = 0; at < name.size(); at = end) {
    end = piece_end(name, at);
    if (name[at] != '<') bare += name.substr(at, end - at);
  }
  return bare;
}

TemplateName split_template(std::string_view text) {
  for (size_t at = 0, end = 0; at < text.size(); at = end) {
    end = piece_end(text, at);
    if (text[at] == '<' && text[end - 1] == '>') {
      return {text.substr(0, at), items_of(text.substr(at, end - at)), text.substr(end)};
    }
  }
  return {text, {}, {}};
}

}  // namespace memlog
