#include "os/symbol_table.h"

#include <dlfcn.h>
#include <sys/auxv.h>

#include <algorithm>

namespace memlog::os {
namespace {

/// Marks a version that is not the default.
constexpr uint16_t hidden_version = 0x8000;

uintptr_t distance(uintptr_t a, uintptr_t b) { return std::min(a - b, b - a); }

uint32_t gnu_hash_of(std::string_view name) {
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  return hash;
}

}  // namespace

/// The loader relocates some entries, and only where the section is writable. A module may be loaded above or
/// below where it was linked, so only this tells: a relocated entry points into the module.
uintptr_t dynamic_address(const link_map& module, const ElfW(Dyn) & entry) {
  const uintptr_t stored = entry.d_un.d_ptr;
  const uintptr_t moved = stored + module.l_addr;
  if (entry.d_tag == DT_VERDEF || entry.d_tag == DT_VERNEED) return moved;
  const auto section = reinterpret_cast<uintptr_t>(module.l_ld);
  if (distance(stored, section) <= distance(moved, section)) return stored;
  // A module that has moved by less than its size.
  dl_find_object found;
  return _dl_find_object(reinterpret_cast<void*>(stored), &found) == 0 && found.dlfo_link_map == &module
             ? stored
             : moved;
}

SymbolTable::SymbolTable(const link_map& module) : bias_(module.l_addr) {
  for (const ElfW(Dyn)* entry = module.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    const auto take = [&]<class Item>(const Item*& table) {
      table = reinterpret_cast<const Item*>(dynamic_address(module, *entry));
    };
    if (entry->d_tag == DT_SYMTAB) take(symbols_);
    if (entry->d_tag == DT_STRTAB) take(names_);
    if (entry->d_tag == DT_STRSZ) names_bytes_ = entry->d_un.d_val;
    if (entry->d_tag == DT_VERSYM) take(versions_);
    if (entry->d_tag == DT_VERDEF) take(version_definitions_);
    if (entry->d_tag == DT_GNU_HASH) take(gnu_hash_);
    if (entry->d_tag == DT_HASH) take(sysv_hash_);
  }
}

const SymbolTable::Symbol* SymbolTable::find(std::string_view name, std::string_view version) const {
  if (gnu_hash_ == nullptr) {
    // Rare enough to search without its hash, which only gives the number of symbols.
    const uint32_t count = sysv_hash_ != nullptr ? sysv_hash_[1] : 0;
    for (uint32_t index = 1; index < count; ++index) {
      if (matches(symbols_[index], name, version)) return &symbols_[index];
    }
    return nullptr;
  }
  const uint32_t hash = gnu_hash_of(name);
  const uint32_t bucket_count = gnu_hash_[0];
  const uint32_t first_hashed = gnu_hash_[1];
  const uint32_t* buckets = gnu_hash_ + 4 + size_t{2} * gnu_hash_[2];
  const uint32_t* chains = buckets + bucket_count;
  for (uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0; index != 0; ++index) {
    const uint32_t chained = chains[index - first_hashed];
    if ((chained | 1) == (hash | 1) && matches(symbols_[index], name, version)) return &symbols_[index];
    if ((chained & 1) != 0) break;
  }
  return nullptr;
}

// Only the hash tables tell how many there are: GNU's ends with the chain that starts last.
Symbols SymbolTable::all() const {
  uint32_t count = sysv_hash_ != nullptr ? sysv_hash_[1] : 0;
  if (gnu_hash_ != nullptr) {
    const std::span buckets(gnu_hash_ + 4 + size_t{2} * gnu_hash_[2], gnu_hash_[0]);
    const uint32_t* chains = buckets.data() + buckets.size();
    count = buckets.empty() ? 0 : std::ranges::max(buckets);
    for (bool is_last = count == 0; !is_last; ++count) is_last = (chains[count - gnu_hash_[1]] & 1) != 0;
  }
  return {{symbols_, count}, {names_, names_bytes_}};
}

bool SymbolTable::matches(const Symbol& symbol, std::string_view name, std::string_view version) const {
  const bool is_exported = symbol.st_shndx != SHN_UNDEF && ELF64_ST_BIND(symbol.st_info) != STB_LOCAL;
  if (!is_exported || name != names_ + symbol.st_name) return false;
  const std::string_view own_version = version_of(symbol);
  if (!version.empty() && !own_version.empty()) return version == own_version;
  return versions_ == nullptr || (versions_[&symbol - symbols_] & hidden_version) == 0;
}

std::string_view SymbolTable::version_of(const Symbol& symbol) const {
  if (versions_ == nullptr) return {};
  const unsigned index = versions_[&symbol - symbols_] % hidden_version;
  for (const char* at = version_definitions_; at != nullptr && index > VER_NDX_GLOBAL;) {
    const auto& definition = *reinterpret_cast<const ElfW(Verdef)*>(at);
    if (definition.vd_ndx == index)
      return names_ + reinterpret_cast<const ElfW(Verdaux)*>(at + definition.vd_aux)->vda_name;
    at = definition.vd_next != 0 ? at + definition.vd_next : nullptr;
  }
  return {};
}

void* SymbolTable::address_of(const Symbol& symbol) const {
  auto* address = reinterpret_cast<void*>((symbol.st_shndx == SHN_ABS ? 0 : bias_) + symbol.st_value);
  if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return address;
  return reinterpret_cast<void* (*)(unsigned long)>(address)(getauxval(AT_HWCAP));
}

}  // namespace memlog::os
