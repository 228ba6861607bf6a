// Names the functions that DWARF describes.
#pragma once

#include <elfutils/libdw.h>

#include <string>
#include <unordered_map>
#include <vector>

#include "symbols/symbolizer.h"

namespace memlog {

/// The children of a debugging information entry.
std::vector<Dwarf_Die> children_of(Dwarf_Die parent);

/// The attribute's text, or null. It may come from the entry's declaration.
const char* text_attribute(Dwarf_Die die, unsigned attribute);

/// Far deeper than any program nests; it stops damaged or circular entries.
constexpr int max_die_nesting = 256;

class DieNames {
 public:
  /// Names a subprogram or an inlined call. Its `function` is empty if the entry has no name.
  const Symbol& symbol_of(Dwarf_Die function);

 private:
  std::string qualified_name(Dwarf_Die die, int nesting);
  std::string own_name(Dwarf_Die die);
  /// The namespaces, classes and functions around an entry, outermost first.
  std::vector<Dwarf_Die> scopes_around(Dwarf_Die die);
  const std::vector<Dwarf_Die>& remembered_children(Dwarf_Die parent);

  // Keyed by an entry's place in memory, as offsets repeat between split and shared files.
  std::unordered_map<const void*, Symbol> symbols_;
  std::unordered_map<const void*, std::vector<Dwarf_Die>> children_;
};

}  // namespace memlog
