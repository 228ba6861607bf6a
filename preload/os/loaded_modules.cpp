#include "os/loaded_modules.h"

#include <dlfcn.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>

#if !__GLIBC_PREREQ(2, 35)
#error "memlog's tracer needs glibc 2.35 or later, for _dl_find_object"
#endif

// The loader points it at the argument count, which the arguments and the environment follow.
extern "C" [[gnu::visibility("default")]] void* __libc_stack_end;

namespace memlog::os {
namespace {

class SymbolTable {
 public:
  explicit SymbolTable(const link_map& module) : bias_(module.l_addr) {
    for (const ElfW(Dyn)* entry = module.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
      // The loader relocates these entries, except in a read-only section such as the vDSO's.
      const uintptr_t address = entry->d_un.d_ptr < bias_ ? entry->d_un.d_ptr + bias_ : entry->d_un.d_ptr;
      if (entry->d_tag == DT_SYMTAB) symbols_ = reinterpret_cast<const ElfW(Sym)*>(address);
      if (entry->d_tag == DT_STRTAB) names_ = reinterpret_cast<const char*>(address);
      if (entry->d_tag == DT_VERSYM) versions_ = reinterpret_cast<const uint16_t*>(address);
      if (entry->d_tag == DT_GNU_HASH) gnu_hash_ = reinterpret_cast<const uint32_t*>(address);
      if (entry->d_tag == DT_HASH) sysv_hash_ = reinterpret_cast<const uint32_t*>(address);
    }
  }

  [[nodiscard]] void* find(std::string_view name, uint32_t hash) const {
    if (gnu_hash_ != nullptr) return find_by_gnu_hash(name, hash);
    // Rare enough to search without its hash, which only gives the number of symbols.
    const uint32_t count = sysv_hash_ != nullptr ? sysv_hash_[1] : 0;
    for (uint32_t index = 1; index < count; ++index) {
      if (defines(index, name)) return address_of(symbols_[index]);
    }
    return nullptr;
  }

 private:
  [[nodiscard]] void* find_by_gnu_hash(std::string_view name, uint32_t hash) const {
    const uint32_t bucket_count = gnu_hash_[0];
    const uint32_t first_hashed = gnu_hash_[1];
    const uint32_t* buckets = gnu_hash_ + 4 + size_t{2} * gnu_hash_[2];
    const uint32_t* chains = buckets + bucket_count;
    for (uint32_t index = bucket_count != 0 ? buckets[hash % bucket_count] : 0; index != 0; ++index) {
      const uint32_t chained = chains[index - first_hashed];
      if ((chained | 1) == (hash | 1) && defines(index, name)) return address_of(symbols_[index]);
      if ((chained & 1) != 0) break;
    }
    return nullptr;
  }

  [[nodiscard]] bool defines(uint32_t index, std::string_view name) const {
    constexpr uint16_t superseded_version = 0x8000;
    if (versions_ != nullptr && (versions_[index] & superseded_version) != 0) return false;
    return symbols_[index].st_shndx != SHN_UNDEF && name == names_ + symbols_[index].st_name;
  }

  [[nodiscard]] void* address_of(const ElfW(Sym) & symbol) const {
    auto* address = reinterpret_cast<void*>(bias_ + symbol.st_value);
    if (ELF64_ST_TYPE(symbol.st_info) != STT_GNU_IFUNC) return address;
    return reinterpret_cast<void* (*)(unsigned long)>(address)(getauxval(AT_HWCAP));
  }

  uintptr_t bias_;
  const ElfW(Sym) * symbols_ = nullptr;
  const char* names_ = nullptr;
  const uint16_t* versions_ = nullptr;
  const uint32_t* gnu_hash_ = nullptr;
  const uint32_t* sysv_hash_ = nullptr;
};

}  // namespace

const link_map* own_module() {
  dl_find_object found;
  return _dl_find_object(reinterpret_cast<void*>(&own_module), &found) == 0 ? found.dlfo_link_map : nullptr;
}

const link_map* first_module() { return _r_debug.r_map; }

Definition find_definition(std::string_view name, const link_map* from) {
  uint32_t hash = 5381;
  for (const char c : name) hash = hash * 33 + static_cast<unsigned char>(c);
  for (const link_map* module = from; module != nullptr; module = module->l_next) {
    if (void* address = SymbolTable(*module).find(name, hash)) return {address, module};
  }
  return {};
}

void* find_late_definition(std::string_view name, uintptr_t user) {
  dl_find_object found;
  const bool has_user = _dl_find_object(reinterpret_cast<void*>(user), &found) == 0;
  struct Search {
    std::string_view name;
    const link_map* user;
    void* address;
  } search{name, has_user ? found.dlfo_link_map : nullptr, nullptr};
  dl_iterate_phdr(
      [](dl_phdr_info*, size_t, void* data) {
        auto& wanted = *static_cast<Search*>(data);
        wanted.address = find_definition(wanted.name, wanted.user).address;
        if (wanted.address == nullptr)
          wanted.address = find_definition(wanted.name, own_module()->l_next).address;
        return 1;
      },
      &search);
  return search.address;
}

AddressRange module_range_at(const void* address) {
  dl_find_object found;
  if (_dl_find_object(const_cast<void*>(address), &found) != 0) return {};
  const auto start = reinterpret_cast<uintptr_t>(found.dlfo_map_start);
  return {start, reinterpret_cast<uintptr_t>(found.dlfo_map_end) - start};
}

uintptr_t auxiliary_value(unsigned long type) {
  const int saved_errno = errno;
  const uintptr_t value = getauxval(type);
  errno = saved_errno;
  return value;
}

char** initial_arguments() { return static_cast<char**>(__libc_stack_end) + 1; }

char** environment() {
  if (environ != nullptr) return environ;
  return initial_arguments() + *static_cast<const long*>(__libc_stack_end) + 1;
}

}  // namespace memlog::os
