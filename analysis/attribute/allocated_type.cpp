#include "attribute/allocated_type.h"

#include <fmt/format.h>

#include "symbols/cpp_names.h"
#include "text/glob.h"

namespace memlog {
namespace {

using Names = std::span<const std::string_view>;

// The internal names are those of libstdc++, then those of libc++.

/// Templates whose first argument is what they allocate.
constexpr std::string_view allocating_templates =
    "std::allocator, std::__new_allocator, __gnu_cxx::*_allocator, std::pmr::polymorphic_allocator,"
    "std::make_unique*, std::make_shared*, std::allocate_shared*, std::get_temporary_buffer,"
    "std::_Function_base::_Base_manager, std::any::_Manager_external,"
    // An optimized program without debug information shows only the container's own functions.
    "std::vector, std::_Vector_base, std::deque, std::_Deque_base, std::__split_buffer";

/// What holds an object together with its reference counts.
constexpr std::string_view shared_holders = "std::_Sp_counted_ptr_inplace, std::__shared_ptr_emplace";
constexpr std::string_view shared_counts =
    "std::_Sp_counted_ptr, std::_Sp_counted_deleter, std::__shared_ptr_pointer";

struct NodeKind {
  std::string_view nodes;       ///< Templates whose first argument is the element.
  std::string_view containers;  ///< Templates whose functions allocate such nodes.
  size_t element_argument;      ///< Which of a container's arguments is the element.
  std::string_view of_values;
  std::string_view of_pairs;
};

constexpr NodeKind node_kinds[] = {
    {"std::_Rb_tree_node, std::__tree_node", "std::_Rb_tree", 1, "set", "map"},
    {"std::__detail::_Hash_node, std::__hash_node", "std::_Hashtable, std::__detail::_Map_base", 1,
     "unordered_set", "unordered_map"},
    {"std::_List_node, std::__list_node", "std::list", 0, "list", ""},
    {"std::_Fwd_list_node, std::__forward_list_node", "std::forward_list", 0, "forward_list", ""},
};
constexpr const NodeKind& hash_nodes = node_kinds[1];

bool is_one_of(std::string_view globs, const TemplateName& name) {
  return !name.arguments.empty() && text::any_glob_matches(globs, name.name);
}

/// `K, V` if the element is a map's.
std::string key_and_value(std::string_view element) {
  const TemplateName pair = split_template(element);
  if (pair.arguments.size() != 2 || !pair.rest.empty()) return {};
  std::string_view key = pair.arguments[0];
  if (pair.name == "std::pair") {
    constexpr std::string_view qualifier = "const";
    if (key.ends_with(" const") || key.ends_with("*const")) {
      key.remove_suffix(qualifier.size());
      if (key.ends_with(' ')) key.remove_suffix(1);
    } else if (key.starts_with("const ") && !key.ends_with('*')) {
      key.remove_prefix(qualifier.size() + 1);
    } else {
      return {};
    }
  } else if (pair.name != "std::__value_type" && pair.name != "std::__hash_value_type") {
    return {};
  }
  return fmt::format("{}, {}", key, pair.arguments[1]);
}

std::string container_of(const NodeKind& kind, std::string_view element, Names wrappers) {
  const std::string pair = kind.of_pairs.empty() ? "" : key_and_value(element);
  std::string name = fmt::format("std::{}", pair.empty() ? kind.of_values : kind.of_pairs);
  // A map and a multimap have the same nodes, so only a caller can tell them apart.
  if (!kind.of_pairs.empty()) {
    const std::string multi = std::string(name).insert(name.size() - std::string_view("map").size(), "multi");
    for (const std::string_view wrapper : wrappers) {
      const std::string_view caller = wrapper.substr(0, wrapper.find('<'));
      if (caller == name) break;
      if (caller == multi) name = multi;
    }
  }
  return fmt::format("{}<{}>", name, pair.empty() ? element : pair);
}

std::string buckets_of(Names wrappers) {
  for (const std::string_view wrapper : wrappers) {
    const TemplateName table = split_template(wrapper);
    if (table.name == "std::_Hashtable" && table.arguments.size() > 1) {
      return container_of(hash_nodes, table.arguments[1], wrappers) + " buckets";
    }
    if (is_one_of("std::__hash_table", table)) {
      return container_of(hash_nodes, table.arguments[0], wrappers) + " buckets";
    }
  }
  return "hash table buckets";
}

/// The string class that the function belongs to, if any.
std::string_view string_class(std::string_view function) {
  const std::string_view owner = function.substr(0, function.find("::", std::string_view("std::").size()));
  return text::any_glob_matches("std::string, std::wstring, std::u*string", owner) ? owner
                                                                                   : std::string_view();
}

/// What a person would call the type that an allocator was asked for.
std::string describe(std::string_view type, Names wrappers) {
  if (type.starts_with("std::__detail::_Hash_node_base*") || type.starts_with("std::__hash_node_base<")) {
    return buckets_of(wrappers);
  }
  const TemplateName name = split_template(type);
  if (name.rest.empty()) {
    if (is_one_of(shared_holders, name)) return std::string(name.arguments[0]);
    if (is_one_of(shared_counts, name)) return "std::shared_ptr control block";
    for (const NodeKind& kind : node_kinds) {
      if (is_one_of(kind.nodes, name)) return container_of(kind, name.arguments[0], wrappers) + " node";
    }
  }
  // Whether a string's allocator shows depends on inlining, and its row must not.
  if (text::any_glob_matches("char, wchar_t, char*_t", type)) {
    for (const std::string_view wrapper : wrappers) {
      if (const std::string_view owner = string_class(wrapper); !owner.empty()) return std::string(owner);
      if (wrapper.starts_with("std::vector<") || wrapper.starts_with("std::deque<")) break;
    }
  }
  // make_unique<T[]> is spelled `T []` by the demangler.
  if (type.ends_with("[]")) type = type.substr(0, type.find_last_not_of(" []") + 1);
  return std::string(type);
}

std::string type_told_by(Names wrappers) {
  if (const std::string_view owner = string_class(wrappers.front()); !owner.empty())
    return std::string(owner);
  const TemplateName name = split_template(wrappers.front());
  if (is_one_of(allocating_templates, name)) return describe(name.arguments[0], wrappers);
  if (is_one_of("std::_Hashtable, std::__detail::_Hashtable_alloc", name) &&
      text::any_glob_matches("::_M_rehash*, ::_M_allocate_buckets*, ::_M_insert_*_node*", name.rest)) {
    return buckets_of(wrappers);
  }
  for (const NodeKind& kind : node_kinds) {
    if (is_one_of(kind.containers, name) && name.arguments.size() > kind.element_argument) {
      return container_of(kind, name.arguments[kind.element_argument], wrappers) + " node";
    }
  }
  if (is_one_of("std::map, std::set, std::multimap, std::multiset", name)) {
    return fmt::format("{} node", wrappers.front().substr(0, wrappers.front().size() - name.rest.size()));
  }
  return {};
}

}  // namespace

std::string type_of_object(std::string_view class_name) { return describe(class_name, {}); }

std::string allocated_type(Names wrappers) {
  for (; !wrappers.empty(); wrappers = wrappers.subspan(1)) {
    if (std::string type = type_told_by(wrappers); !type.empty()) return type;
  }
  return {};
}

}  // namespace memlog
