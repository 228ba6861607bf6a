// A loaded module's segments and references, and changing the words that the loader has filled in.
#pragma once

#include <link.h>

#include <span>
#include <string_view>

#include "os/loaded_modules.h"

namespace memlog::os {

/// Usable as soon as the loader has mapped the module, which is before _dl_find_object knows of it.
class ModuleImage {
 public:
  using Segments = std::span<const ElfW(Phdr)>;

  /// A word that the loader fills with a symbol's address.
  struct Reference {
    uintptr_t* slot;
    const char* name;
    bool is_call;  ///< It may stay unbound until the first call.
  };

  ModuleImage(const link_map& module, Segments segments) : module_(module), segments_(segments) {}

  [[nodiscard]] const link_map& module() const { return module_; }
  [[nodiscard]] AddressRange range() const;

  template <class Visit>
  void for_each_reference(Visit visit) const {
    const Relocations all = relocations();
    for (const bool is_call : {false, true}) {
      for (const ElfW(Rela) & entry : is_call ? all.calls : all.data) {
        const size_t symbol = ELF64_R_SYM(entry.r_info);
        if (symbol == 0 || entry.r_offset % sizeof(uintptr_t) != 0) continue;
        visit(Reference{reinterpret_cast<uintptr_t*>(module_.l_addr + entry.r_offset),
                        all.names + all.symbols[symbol].st_name, is_call});
      }
    }
  }

  /// Stores to a word of the module, read-only or not. False if the kernel refuses.
  bool overwrite(const uintptr_t* word, uintptr_t value) const;

 private:
  struct Relocations {
    std::span<const ElfW(Rela)> data;
    std::span<const ElfW(Rela)> calls;
    const ElfW(Sym) * symbols;
    const char* names;
  };
  [[nodiscard]] Relocations relocations() const;
  [[nodiscard]] int protection_at(uintptr_t address) const;

  const link_map& module_;
  Segments segments_;
};

/// Visits the modules of the program's namespace, oldest first, while it holds the loader's list still.
template <class Visit>
void for_each_module(Visit visit) {
  struct Walk {
    Visit& visit;
    const link_map* module;
  } walk{visit, first_module()};
  dl_iterate_phdr(
      [](dl_phdr_info* info, size_t, void* data) {
        auto& at = *static_cast<Walk*>(data);
        if (at.module == nullptr || at.module->l_addr != info->dlpi_addr) return 1;
        at.visit(ModuleImage(*at.module, {info->dlpi_phdr, info->dlpi_phnum}));
        at.module = at.module->l_next;
        return 0;
      },
      &walk);
}

}  // namespace memlog::os
