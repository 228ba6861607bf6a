#include "attribute/wrappers.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <string>
#include <vector>

#include "attribute/config_lines.h"
#include "attribute/pattern_index.h"
#include "attribute/wrapper_table.h"
#include "symbols/cpp_names.h"
#include "text/glob.h"

namespace memlog {
namespace {

using enum WrapperSubject;
using enum Wrapper;

constexpr std::string_view allocator_modules =
    "libjemalloc.so*, libtcmalloc*.so*, libmimalloc*.so*, libmemlog.so*";

/// Rust spells methods `<Type as Trait>::method` and `<Type>::method`.
struct RustMethod {
  explicit RustMethod(std::string_view function) {
    const TemplateName parts = split_template(function);
    if (parts.arguments.empty()) return;
    const std::string owners = without_template_arguments(parts.arguments.front());
    const size_t as = owners.find(" as ");
    type = owners.substr(0, as);
    if (as != std::string::npos) trait = owners.substr(as + 4);
    name = without_template_arguments(parts.rest);
    // What is left of `::<T>`.
    if (name.ends_with("::")) name.resize(name.size() - 2);
  }

  std::string type;
  std::string trait;  ///< Empty for a method of the type itself.
  std::string name;   ///< With the `::` before it.
};

}  // namespace

/// The rows of one edition.
class Wrappers::Edition {
 public:
  explicit Edition(TagEdition edition) : index_(split_globs(edition), "*?") {}

  Wrapper kind_of(const Symbol& symbol, std::string_view module_name) {
    const bool is_named = !symbol.signature.empty();
    Wrapper kind = none;
    if (is_named) kind = remembered(symbol.rust ? rust_name : cpp_name, symbol.function, module_name);
    if (kind == none && is_named && symbol.inlined) kind = remembered(inlined_file, symbol.file, module_name);
    if (kind == none) kind = remembered(source_file, symbol.file, module_name);
    if (kind == none && !is_named) kind = remembered(module_unnamed, module_name, module_name);
    return kind == none ? remembered(module, module_name, module_name) : kind;
  }

 private:
  std::vector<std::string_view> split_globs(TagEdition edition) {
    for (const WrapperRow& row : wrapper_rows_of(edition)) {
      for (size_t start = 0, end = 0; start < row.globs.size(); start = end + 1) {
        end = std::min(row.globs.find(',', start), row.globs.size());
        globs_.push_back(without_blanks(row.globs.substr(start, end - start)));
        rows_.push_back(&row);
      }
    }
    return globs_;
  }

  /// Most functions and files are met at many locations.
  Wrapper remembered(WrapperSubject subject, std::string_view text, std::string_view module_name) {
    if (text.empty()) return none;
    key_.assign(1, static_cast<char>(subject)).append(module_name).append(1, '/').append(text);
    if (const auto known = kinds_.find(key_); known != kinds_.end()) return known->second;
    const bool is_name = subject == cpp_name || subject == rust_name;
    return kinds_[key_] =
               is_name ? kind_by_name(subject, text, module_name) : match(subject, text, module_name);
  }

  [[nodiscard]] Wrapper match(WrapperSubject subject, std::string_view text,
                              std::string_view module_name) const {
    for (const uint32_t place : index_.candidates(text)) {
      const WrapperRow& row = *rows_[place];
      if (row.subject == subject && text::glob_matches(globs_[place], text) &&
          text::any_glob_matches(row.modules, module_name))
        return row.kind;
    }
    return none;
  }

  [[nodiscard]] Wrapper kind_by_name(WrapperSubject subject, std::string_view function,
                                     std::string_view module_name) const {
    if (subject == rust_name && function.starts_with('<'))
      return kind_of_method(RustMethod(function), module_name);
    const std::string name = without_template_arguments(function);
    const Wrapper kind = match(subject, name, module_name);
    const bool may_be_c = subject == cpp_name && name.find("::") == std::string::npos;
    return kind == none && may_be_c ? match(c_name, name, module_name) : kind;
  }

  /// A method is the library's if the program has supplied neither the type nor the trait.
  [[nodiscard]] Wrapper kind_of_method(const RustMethod& method, std::string_view module_name) const {
    if (method.type.empty()) return none;
    if (const Wrapper kind = match(rust_method, method.trait + method.name, module_name); kind != none)
      return kind;
    std::string_view type = method.type;
    for (const std::string_view prefix : {"&", "*const ", "*", "mut ", "dyn ", "["}) {
      if (type.starts_with(prefix)) type.remove_prefix(prefix.size());
    }
    // Without a path it is built in, like `str`, or a parameter, like `T`. Slices have the library's methods.
    const bool is_library_type = type.find("::") == std::string_view::npos ||
                                 match(rust_name, type, module_name) != none || method.type.starts_with('[');
    if (!is_library_type) return none;
    return method.trait.empty() ? library : match(rust_name, method.trait, module_name);
  }

  std::vector<std::string_view> globs_;
  std::vector<const WrapperRow*> rows_;  ///< Of each glob.
  PatternIndex index_;
  std::string key_;
  absl::flat_hash_map<std::string, Wrapper> kinds_;
};

Wrappers::Wrappers(TagEdition edition)
    : first_(std::make_unique<Edition>(TagEdition::first)),
      second_(edition == TagEdition::first ? nullptr : std::make_unique<Edition>(TagEdition::second)) {}

Wrappers::~Wrappers() = default;

Wrapper Wrappers::kind_of(const Symbol& symbol, std::string_view module_name) {
  const Wrapper kind = first_->kind_of(symbol, module_name);
  return kind == none && second_ ? second_->kind_of(symbol, module_name) : kind;
}

bool is_c_runtime(std::string_view module_name) {
  return text::any_glob_matches("libc.so.*, ld-linux*.so.*, libnss_*.so.*", module_name);
}

bool is_start_function(std::string_view function, bool in_c_runtime) {
  constexpr std::string_view starts =
      "start_thread, __libc_start_*main*, clone, clone3, __clone*, thread_start, __start_context";
  return in_c_runtime ? text::any_glob_matches(starts, function) : function == "_start";
}

bool is_cpp_runtime(std::string_view module_name) {
  return text::any_glob_matches("libstdc++.so.*, libc++.so.*, libc++abi.so.*, libgcc_s.so.*", module_name);
}

bool is_allocator_module(std::string_view module_name) {
  return text::any_glob_matches(allocator_modules, module_name);
}

}  // namespace memlog
