// The one kind of pattern that memlog has. The tracer uses this too, so it never allocates.
#pragma once

#include <string_view>

namespace memlog::text {

/// `*` matches any run of characters, slashes included, and `?` any one byte. Brackets are plain
/// characters, as C++ names are full of them.
constexpr bool glob_matches(std::string_view glob, std::string_view text) {
  size_t g = 0;
  size_t after_star = std::string_view::npos;
  size_t retry = 0;
  for (size_t t = 0; t < text.size();) {
    if (g < glob.size() && glob[g] == '*') {
      after_star = ++g;
      retry = t;
    } else if (g < glob.size() && (glob[g] == '?' || glob[g] == text[t])) {
      ++g;
      ++t;
    } else if (after_star != std::string_view::npos) {
      g = after_star;
      t = ++retry;
    } else {
      return false;
    }
  }
  while (g < glob.size() && glob[g] == '*') ++g;
  return g == glob.size();
}

/// Whether any of the comma-separated globs matches. Spaces beside a comma are ignored.
constexpr bool any_glob_matches(std::string_view globs, std::string_view text) {
  while (!globs.empty()) {
    size_t size = 0;
    while (size < globs.size() && globs[size] != ',') ++size;
    std::string_view glob(globs.data(), size);
    globs.remove_prefix(size < globs.size() ? size + 1 : size);
    while (glob.starts_with(' ')) glob.remove_prefix(1);
    while (glob.ends_with(' ')) glob.remove_suffix(1);
    if (!glob.empty() && glob_matches(glob, text)) return true;
  }
  return false;
}

}  // namespace memlog::text
