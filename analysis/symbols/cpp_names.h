// The text of C++ names, as the demangler and as compilers' debug information spell them.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace memlog {

/// The form that a person would write, whichever tool spelled it: `std::string`, no default template
/// arguments, inline or anonymous namespaces or ABI tags, and `parse::{lambda#1}` for a lambda's body.
std::string shorten_cpp_name(std::string_view name);

/// `std::vector<int>::push_back` becomes `std::vector::push_back`.
std::string without_template_arguments(std::string_view name);

/// A name cut at its first template argument list.
struct TemplateName {
  std::string_view name;  ///< The whole text, if it has no such list.
  std::vector<std::string_view> arguments;
  std::string_view rest;
};

TemplateName split_template(std::string_view text);

}  // namespace memlog
