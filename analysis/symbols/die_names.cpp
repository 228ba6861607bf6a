#include "symbols/die_names.h"

#include <dwarf.h>

#include <algorithm>
#include <functional>

#include "symbols/cpp_names.h"
#include "symbols/demangle.h"

namespace memlog {
namespace {

/// libdw looks for what DWARF 5 has put in a supplementary file in the referring file itself.
bool follow(Dwarf_Attribute& link, Dwarf_Die& target) {
  if (link.form != DW_FORM_ref_sup4 && link.form != DW_FORM_ref_sup8)
    return dwarf_formref_die(&link, &target) != nullptr;
  link.form = link.form == DW_FORM_ref_sup4 ? DW_FORM_data4 : DW_FORM_data8;
  Dwarf_Word offset = 0;
  return dwarf_formudata(&link, &offset) == 0 &&
         dwarf_offdie(dwarf_getalt(dwarf_cu_getdwarf(link.cu)), offset, &target) != nullptr;
}

/// Moves to the entry that this one is a copy or the definition of, if there is one.
bool go_to_origin(Dwarf_Die& die) {
  Dwarf_Attribute link;
  Dwarf_Die target;
  const bool linked = dwarf_attr(&die, DW_AT_abstract_origin, &link) != nullptr ||
                      dwarf_attr(&die, DW_AT_specification, &link) != nullptr;
  if (!linked || !follow(link, target)) return false;
  die = target;
  return true;
}

/// The entry that lies in the function's or the class's own scope, unlike its inlined and out-of-line copies.
Dwarf_Die declaration_of(Dwarf_Die die) {
  for (int step = 0; step < max_die_nesting && go_to_origin(die); ++step) {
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

bool is_ada(int language) {
  // DW_LANG_Ada2005 and DW_LANG_Ada2012 are newer than some libdw's headers.
  return language == DW_LANG_Ada83 || language == DW_LANG_Ada95 || language == 0x2e || language == 0x2f;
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
  for (int step = 0; dwarf_attr(&die, attribute, &value) == nullptr; ++step) {
    if (step == max_die_nesting || !go_to_origin(die)) return nullptr;
  }
  return dwarf_formstring(&value);
}

const Symbol& DieNames::symbol_of(Dwarf_Die function) {
  const char* linker_name = linker_name_of(function);
  const Dwarf_Die declaration = declaration_of(function);
  auto [entry, is_new] = symbols_.try_emplace(declaration.addr);
  Symbol& symbol = entry->second;
  if (!is_new) return symbol;

  // The copy's unit tells where dwz has moved the declaration, and the declaration's after link-time
  // optimization.
  const bool in_ada = is_ada(language_of(declaration) > 0 ? language_of(declaration) : language_of(function));
  const char* name = text_attribute(function, DW_AT_name);
  // An assembler, which OCaml's code goes through, and Ada's compiler give the linker's name as the name.
  if (linker_name == nullptr && (in_ada || language_of(function) == DW_LANG_Mips_Assembler))
    linker_name = name;
  if (linker_name != nullptr) {
    symbol = demangle(linker_name, in_ada);
  } else if (name != nullptr) {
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
