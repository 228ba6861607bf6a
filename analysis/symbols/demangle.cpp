#include "symbols/demangle.h"

// Without this, libiberty declares a basename that clashes with glibc's.
#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

#include <optional>

#include "symbols/cpp_names.h"
#include "symbols/other_languages.h"

namespace memlog {
namespace {

/// Only known suffixes go, since a dot is part of the name in Go and in `_GLOBAL__sub_I_main.cpp`.
std::string_view without_suffixes(std::string_view name) {
  constexpr std::string_view suffixes[] = {"cold",     "isra",        "part",       "constprop",
                                           "lto_priv", "llvm",        "localalias", "_omp_fn",
                                           "__uniq",   "specialized", "__part"};
  name = name.substr(0, name.find('@', 1));
  for (size_t dot = name.find('.', 1); dot != std::string_view::npos; dot = name.find('.', dot + 1)) {
    const std::string_view word = name.substr(dot + 1, name.find('.', dot + 1) - dot - 1);
    const bool is_number = !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
    if (is_number) return name.substr(0, dot);
    for (const std::string_view suffix : suffixes) {
      // In Rust's legacy mangling `..` stands for `::`.
      if (word == suffix && name[dot - 1] != '.') return name.substr(0, dot);
    }
  }
  return name;
}

/// A few hundred mangled bytes can stand for gigabytes, as each back-reference may double the text.
constexpr size_t max_name_bytes = size_t{64} * 1024;

using Demangler = int (*)(const char*, int, demangle_callbackref, void*);

std::optional<std::string> run(Demangler demangler, const std::string& name, int options) {
  std::string text;
  const auto append = [](const char* piece, size_t size_bytes, void* opaque) {
    auto& whole = *static_cast<std::string*>(opaque);
    if (whole.size() < max_name_bytes) whole.append(piece, size_bytes);
  };
  if (demangler(name.c_str(), options, append, &text) == 0 || text.empty()) return std::nullopt;
  return text;
}

}  // namespace

Symbol demangle(std::string_view linker_name, bool may_be_ada) {
  constexpr std::string_view glibc_internal_prefix = "__GI_";
  if (linker_name.starts_with(glibc_internal_prefix)) linker_name.remove_prefix(glibc_internal_prefix.size());
  const std::string name(without_suffixes(linker_name));

  Symbol symbol;
  // Rust goes first, because its legacy names are also valid C++ ones.
  if (auto path = run(rust_demangle_callback, name, DMGL_NO_OPTS)) {
    symbol.function = symbol.signature = *path;
    symbol.rust = true;
  } else if (auto bare = run(cplus_demangle_v3_callback, name, DMGL_ANSI)) {
    symbol.function = shorten_cpp_name(*bare);
    symbol.signature = run(cplus_demangle_v3_callback, name, DMGL_ANSI | DMGL_PARAMS).value_or(*bare);
  } else if (auto d = d_symbol(name)) {
    symbol = *d;
  } else if (auto ocaml = ocaml_symbol(name)) {
    symbol = *ocaml;
  } else if (auto ada = may_be_ada ? ada_symbol(name) : std::nullopt) {
    symbol = *ada;
  } else {
    symbol.function = symbol.signature = name;
  }
  return symbol;
}

}  // namespace memlog
