// A module's DWARF: inlined calls, files and lines. Only the units that are asked about are read.
#pragma once

#include <elfutils/libdw.h>

#include <deque>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "symbols/debug_files.h"
#include "symbols/die_names.h"
#include "symbols/elf_file.h"
#include "symbols/range_index.h"
#include "symbols/symbolizer.h"

namespace memlog {

class DebugInfo {
 public:
  /// The files must have DWARF, and outlive this. What can't be used is described in `problems`, now or when
  /// it is needed, in sentences that start with `module_path`.
  DebugInfo(std::string module_path, const ModuleFiles& files, FileFinder& finder,
            std::vector<std::string>& problems);

  /// As Symbolizer::symbols_at, but empty if no unit covers the address. The last symbol has no name if
  /// only its line is known.
  std::vector<Symbol> symbols_at(uint64_t address);

 private:
  struct Unit {
    Dwarf_Die die;  ///< A skeleton, if the unit is split: the line table stays with it.
    bool indexed = false;
    RangeIndex<Dwarf_Die> functions;
  };
  using DwarfHandle = std::unique_ptr<Dwarf, decltype(&dwarf_end)>;

  bool attach_shared_file(const ModuleFiles& files, FileFinder& finder);
  void index_units();
  void index_functions(Unit& unit);
  Dwarf_Die contents_of(Unit& unit);
  [[nodiscard]] std::string why_not_split(const char* unit_name) const;
  const std::string& full_path(const Unit& unit, const char* file);
  void set_call_site(const Unit& unit, Dwarf_Die call, Symbol& caller);

  std::string module_path_;
  const ElfFile& file_;
  std::vector<std::string>& problems_;
  bool lacks_split_units_ = false;
  std::unique_ptr<ElfFile> shared_file_;
  DwarfHandle shared_dwarf_{nullptr, dwarf_end};
  DwarfHandle dwarf_{nullptr, dwarf_end};
  std::deque<Unit> units_;
  RangeIndex<Unit*> unit_ranges_;
  DieNames names_;
  std::unordered_map<const char*, std::string> paths_;
};

}  // namespace memlog
