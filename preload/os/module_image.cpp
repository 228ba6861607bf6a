#include "os/module_image.h"

#include <sys/mman.h>

#include <algorithm>

#include "os/memory.h"
#include "os/symbol_table.h"
#include "os/system_call.h"

namespace memlog::os {
namespace {

uintptr_t page_of(uintptr_t address) { return address - address % page_bytes(); }

}  // namespace

AddressRange ModuleImage::range() const {
  uintptr_t start = UINTPTR_MAX;
  uintptr_t end = 0;
  for (const ElfW(Phdr) & segment : segments_) {
    if (segment.p_type != PT_LOAD) continue;
    start = std::min(start, segment.p_vaddr);
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  return start < end ? AddressRange{module_.l_addr + start, end - start} : AddressRange{};
}

ModuleImage::Relocations ModuleImage::relocations() const {
  uintptr_t addresses[DT_JMPREL + 1] = {};
  size_t data_count = 0;
  size_t call_count = 0;
  size_t relative_count = 0;
  for (const ElfW(Dyn)* entry = module_.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    switch (entry->d_tag) {
      case DT_RELA:
      case DT_JMPREL:
      case DT_SYMTAB:
      case DT_STRTAB: addresses[entry->d_tag] = dynamic_address(module_, *entry); break;
      case DT_RELASZ: data_count = entry->d_un.d_val / sizeof(ElfW(Rela)); break;
      case DT_PLTRELSZ: call_count = entry->d_un.d_val / sizeof(ElfW(Rela)); break;
      case DT_RELACOUNT: relative_count = entry->d_un.d_val; break;
      default: break;
    }
  }
  const std::span data(reinterpret_cast<const ElfW(Rela)*>(addresses[DT_RELA]), data_count);
  // The relative ones come first, name no symbol, and are most of a large module's.
  return {data.subspan(std::min(relative_count, data_count)),
          {reinterpret_cast<const ElfW(Rela)*>(addresses[DT_JMPREL]), call_count},
          reinterpret_cast<const ElfW(Sym)*>(addresses[DT_SYMTAB]),
          reinterpret_cast<const char*>(addresses[DT_STRTAB])};
}

int ModuleImage::protection_at(uintptr_t address) const {
  int protection = PROT_NONE;
  for (const ElfW(Phdr) & segment : segments_) {
    const AddressRange covered{module_.l_addr + segment.p_vaddr, segment.p_memsz};
    if (!covered.contains(address)) continue;
    // The loader leaves the last, partial page writable.
    if (segment.p_type == PT_GNU_RELRO && address < page_of(covered.start + covered.size_bytes))
      return PROT_READ;
    if (segment.p_type != PT_LOAD) continue;
    protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                 ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
  }
  return protection;
}

bool ModuleImage::overwrite(const uintptr_t* word, uintptr_t value) const {
  const auto address = reinterpret_cast<uintptr_t>(word);
  const int protection = protection_at(address);
  const bool is_read_only = (protection & PROT_WRITE) == 0;
  const auto protect = [&](int wanted) { return call(SYS_mprotect, page_of(address), page_bytes(), wanted); };
  if (protection == PROT_NONE || (is_read_only && protect(protection | PROT_WRITE) != 0)) return false;
  // Another thread may be reading it.
  __atomic_store_n(const_cast<uintptr_t*>(word), value, __ATOMIC_RELEASE);
  if (is_read_only) protect(protection);
  return true;
}

}  // namespace memlog::os
