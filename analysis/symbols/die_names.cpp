#include "symbols/die_names.h"

#include <dwarf.h>

#include <algorithm>
#include <functional>

#include "symbols/cpp_names.h"
#include "symbols/demangle.h"

namespace memlog {
namespace {

/// The entry that lies in the function's or the class's own scope, unlike its inlined and out-of-line copies.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < max_die_nesting; ++step) {
    Dwarf_Attribute link;
    Dwarf_Die target;
    const bool linked = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                        dwarf_attr(&die, DW_AT_specification, &link) != nullptr;
    if (!linked || dwarf_formref_die(&link, &target) == nullptr) break;
    die = target;
  }
  return die;
}

const char* linker_name_of(Dwarf_Die die) {
  const char* name = text_attribute(die, DW_AT_linkage_name);
  return name != nullptr ? name : text_attribute(die, DW_AT_MIPS_linkage_name);
}

bool is_class(int tag) {
  return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type;
}

int language_of(Dwarf_Die die) {
  Dwarf_Die unit;
  return dwarf_diecu(&die, &unit, nullptr, nullptr) != nullptr ? dwarf_srclang(&unit) : -1;
}

}  // namespace

std::vector<Dwarf_Die> children_of(Dwarf_Die parent) {
  std::vector<Dwarf_Die> children;
  Dwarf_Die child;
  if (dwarf_child(&parent, &child) != 0) return children;
  do {
    children.push_back(child);
  } while (dwarf_siblingof(&child, &child) == 0);
  return children;
}

const char* text_attribute(Dwarf_Die die, unsigned attribute) {
  Dwarf_Attribute value;
  return dwarf_formstring(dwarf_attr_integrate(&die, attribute, &value));
}

const Symbol& DieNames::symbol_of(Dwarf_Die function) {
  const char* linker_name = linker_name_of(function);
  const Dwarf_Die declaration = declaration_of(function);
  auto [entry, is_new] = symbols_.try_emplace(declaration.addr);
  Symbol& symbol = entry->second;
  if (!is_new) return symbol;

  if (linker_name != nullptr) {
    symbol = demangle(linker_name);
  } else if (text_attribute(function, DW_AT_name) != nullptr) {
    // GCC gives no linker name to what other files can't call: lambdas, the contents of anonymous
    // namespaces, and every template instantiated with those.
    symbol.signature = qualified_name(declaration, 0);
    symbol.rust = language_of(declaration) == DW_LANG_Rust;
    symbol.function = symbol.rust ? symbol.signature : shorten_cpp_name(symbol.signature);
  }
  return symbol;
}

std::string DieNames::qualified_name(Dwarf_Die die, int nesting) {
  std::vector<Dwarf_Die> scopes = scopes_around(die);
  std::string name = own_name(die);
  while (!scopes.empty() && nesting < max_die_nesting) {
    Dwarf_Die scope = scopes.back();
    scopes.pop_back();
    const int tag = dwarf_tag(&scope);
    if (tag != DW_TAG_namespace && tag != DW_TAG_subprogram && !is_class(tag)) continue;
    const Dwarf_Die declaration = declaration_of(scope);
    if (declaration.addr != scope.addr) return qualified_name(declaration, nesting + 1) + "::" + name;
    name.insert(0, own_name(scope) + "::");
  }
  return name;
}

std::string DieNames::own_name(Dwarf_Die die) {
  if (const char* name = text_attribute(die, DW_AT_name)) return name;
  if (dwarf_tag(&die) == DW_TAG_namespace) return "(anonymous namespace)";
  const bool is_callable = std::ranges::any_of(remembered_children(die), [](const Dwarf_Die& member) {
    const char* name = text_attribute(member, DW_AT_name);
    return name != nullptr && std::string_view(name).starts_with("operator()");
  });
  return is_callable ? "{lambda}" : "{unnamed type}";
}

// Entries have no link to their parent. They lie in depth-first order, so the way down to one is through
// the last child that starts before it.
std::vector<Dwarf_Die> DieNames::scopes_around(Dwarf_Die die) {
  std::vector<Dwarf_Die> scopes;
  Dwarf_Die scope;
  if (dwarf_diecu(&die, &scope, nullptr, nullptr) == nullptr) return scopes;
  while (scopes.size() < max_die_nesting) {
    const std::vector<Dwarf_Die>& children = remembered_children(scope);
    const auto after = std::ranges::upper_bound(children, die.addr, std::less(), &Dwarf_Die::addr);
    if (after == children.begin()) break;
    scope = *std::prev(after);
    if (scope.addr == die.addr) return scopes;
    scopes.push_back(scope);
  }
  return {};
}

const std::vector<Dwarf_Die>& DieNames::remembered_children(Dwarf_Die parent) {
  auto [entry, is_new] = children_.try_emplace(parent.addr);
  if (is_new) entry->second = children_of(parent);
  return entry->second;
}

}  // namespace memlog
