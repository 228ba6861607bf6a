#include "symbols/other_languages.h"

// Without this, libiberty declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <algorithm>
#include <charconv>
#include <cstdlib>
#include <memory>
#include <string_view>

namespace memlog {
namespace {

bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

std::string taken(char* text) {
  const std::unique_ptr<char, void (*)(void*)> owner(text, std::free);
  return text != nullptr ? text : "";
}

Symbol symbol_of(std::string function, std::string signature, const std::string& linker_name) {
  Symbol symbol;
  symbol.function = std::move(function);
  symbol.signature = std::move(signature);
  symbol.linker_name = linker_name;
  return symbol;
}

/// `a.f!(int).f(int) const.g(long)` becomes `a.f!(int).f.g`.
std::string without_d_parameters(std::string_view name) {
  std::string kept;
  int depth = 0;
  bool is_dropping = false;  // From a list of parameters to the next name, so its qualifiers go too.
  for (const char c : name) {
    if (depth == 0 && c == '(' && !kept.ends_with('!')) is_dropping = true;
    if (depth == 0 && c == '.') is_dropping = false;
    depth += (c == '(' ? 1 : 0) - (c == ')' ? 1 : 0);
    if (!is_dropping) kept += c;
  }
  return kept;
}

/// The number that the compiler appends changes with any edit, and only tells anonymous functions apart.
std::string_view without_ocaml_stamp(std::string_view name) {
  const size_t end = name.find_last_not_of("0123456789");
  if (end == std::string_view::npos || end + 1 == name.size() || name[end] != '_') return name;
  const std::string_view rest = name.substr(0, end);
  return rest.ends_with("__fun") || rest.ends_with(".fun") || rest.ends_with("$fun") ? name : rest;
}

}  // namespace

std::optional<Symbol> d_symbol(const std::string& name) {
  // The demangler has no limit on its output, which references to earlier parts multiply.
  constexpr size_t longest_bytes = 4096;
  if (!name.starts_with("_D") || name.size() > longest_bytes) return std::nullopt;
  const std::string signature = taken(dlang_demangle(name.c_str(), DMGL_DLANG));
  if (signature.empty()) return std::nullopt;
  return symbol_of(without_d_parameters(signature), signature, name);
}

std::optional<Symbol> ocaml_symbol(const std::string& name) {
  constexpr std::string_view prefix = "caml";
  if (!name.starts_with(prefix) || !is_upper(name[prefix.size()])) return std::nullopt;
  std::string_view rest = without_ocaml_stamp(std::string_view(name).substr(prefix.size()));
  // Dune puts every program's modules in this one.
  if (constexpr std::string_view dune = "Dune__exe__"; rest.starts_with(dune))
    rest.remove_prefix(dune.size());

  std::string path;
  // Only modules are parted by two underscores. A function's own name, which has no capital first, may have
  // them.
  bool is_in_module = true;
  for (size_t at = 0; at < rest.size();) {
    const std::string_view here = rest.substr(at);
    const size_t separator_bytes = here.starts_with("__") ? 2 : here[0] == '.' ? 1 : 0;
    uint8_t escaped = 0;
    if (is_in_module && separator_bytes != 0 && here.size() > separator_bytes) {
      path += '.';
      is_in_module = is_upper(here[separator_bytes]);
      at += separator_bytes;
    } else if (here.size() >= 3 && here[0] == '$' &&
               std::from_chars(&here[1], &here[1] + 2, escaped, 16).ptr == &here[1] + 2) {
      path += static_cast<char>(escaped);
      at += 3;
    } else {
      path += rest[at++];
    }
  }
  if (path.find('.') == std::string::npos) return std::nullopt;
  return symbol_of(path, path, name);
}

std::optional<Symbol> ada_symbol(const std::string& name) {
  // The demangler's buffer has room for one attribute, such as 'Output for SO, and no real name has more.
  if (std::ranges::count(name, 'S') > 1) return std::nullopt;
  const std::string path = taken(ada_demangle(name.c_str(), DMGL_GNAT));
  if (path.empty() || path.starts_with('<') || path == name) return std::nullopt;
  return symbol_of(path, path, name);
}

}  // namespace memlog
