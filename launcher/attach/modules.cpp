#include "launcher/attach/modules.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <map>

namespace memlog::launcher {
namespace {

/// A program may map an ELF file only to read it, as a linker does.
bool is_mapped_as_code(const LoadedModule& module, const std::vector<Mapping>& mappings) {
  const auto holder = std::ranges::upper_bound(mappings, module.code.start, {}, &Mapping::end);
  // Some services move their code to anonymous huge pages.
  return holder != mappings.end() && holder->range.contains(module.code.start) &&
         holder->permissions[2] == 'x' && (holder->inode == module.first_mapping.inode || holder->inode == 0);
}

std::optional<LoadedModule> module_at(const Memory& memory, const Mapping& mapping) {
  const std::string start = memory.read_up_to(mapping.range.start, sizeof(Elf64_Ehdr));
  Elf64_Ehdr header{};
  if (start.size() != sizeof header || !start.starts_with(ELFMAG) || start[EI_CLASS] != ELFCLASS64)
    return std::nullopt;
  std::memcpy(&header, start.data(), sizeof header);

  LoadedModule module{.first_mapping = mapping, .range = {mapping.range.start, 0}, .code{}};
  for (const Elf64_Phdr& segment :
       memory.read_array<Elf64_Phdr>(mapping.range.start + header.e_phoff, header.e_phnum)) {
    if (segment.p_type != PT_LOAD && segment.p_type != PT_DYNAMIC && segment.p_type != PT_TLS) continue;
    if (segment.p_type == PT_LOAD && module.range.size_bytes == 0)
      module.bias = mapping.range.start - (segment.p_vaddr - segment.p_offset);
    const uintptr_t end = module.bias + segment.p_vaddr + segment.p_memsz;
    if (segment.p_type == PT_TLS) module.thread_locals = segment;
    if (segment.p_type == PT_DYNAMIC) module.dynamic = segment.p_vaddr;
    if (segment.p_type == PT_LOAD) module.range.size_bytes = end - module.range.start;
    if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) != 0) {
      if (module.code.start == 0) module.code.start = module.bias + segment.p_vaddr;
      module.code.size_bytes = end - module.code.start;
    }
  }
  if (module.dynamic == 0 || module.code.start == 0) return std::nullopt;
  module.dynamic += module.bias;
  return module;
}

/// The table's last chain ends with the last symbol.
size_t symbol_count_by_gnu_hash(const Memory& memory, uintptr_t table) {
  const auto header = memory.read_array<uint32_t>(table, 4);
  const uintptr_t buckets = table + 16 + uintptr_t{header[2]} * 8;
  uint32_t last = 0;
  for (const uint32_t first : memory.read_array<uint32_t>(buckets, header[0])) last = std::max(last, first);
  if (last < header[1]) return header[1];
  const uintptr_t chains = buckets + uintptr_t{header[0]} * 4;
  while ((memory.read<uint32_t>(chains + uintptr_t{last - header[1]} * 4) & 1) == 0) ++last;
  return size_t{last} + 1;
}

}  // namespace

std::string LoadedModule::name() const {
  std::string name = std::filesystem::path(first_mapping.path).filename();
  constexpr std::string_view deleted = " (deleted)";
  if (name.ends_with(deleted)) name.resize(name.size() - deleted.size());
  return name;
}

std::vector<LoadedModule> find_modules(const Memory& memory, const std::vector<Mapping>& mappings) {
  std::vector<LoadedModule> modules;
  for (const Mapping& mapping : mappings) {
    // Reading a device's mapping could do anything.
    const bool may_be_module = mapping.offset == 0 && mapping.inode != 0 && mapping.permissions[0] == 'r' &&
                               mapping.permissions[3] == 'p' && !mapping.path.starts_with("/dev/");
    if (!may_be_module || (!modules.empty() && modules.back().range.contains(mapping.range.start))) continue;
    try {
      const std::optional<LoadedModule> module = module_at(memory, mapping);
      if (module && is_mapped_as_code(*module, mappings)) modules.push_back(*module);
    } catch (const Obstacle&) {
      memory.require_alive();  // Otherwise it has just been unloaded.
    }
  }
  return modules;
}

RemoteSymbols::RemoteSymbols(const Memory& memory, const LoadedModule& module) {
  std::map<int64_t, uint64_t> entries;
  constexpr size_t most_entries = 4096;
  const std::string section = memory.read_up_to(module.dynamic, most_entries * sizeof(Elf64_Dyn));
  for (size_t at = 0; at + sizeof(Elf64_Dyn) <= section.size() && !entries.contains(DT_NULL);
       at += sizeof(Elf64_Dyn)) {
    Elf64_Dyn entry{};
    std::memcpy(&entry, &section[at], sizeof entry);
    entries[entry.d_tag] = entry.d_un.d_val;
  }
  // The loader relocates the entries where the section is writable.
  const auto place_of = [&](int64_t tag) {
    return module.range.contains(entries[tag]) ? entries[tag] : entries[tag] + module.bias;
  };
  if (!entries.contains(DT_SYMTAB) || (!entries.contains(DT_HASH) && !entries.contains(DT_GNU_HASH))) return;
  const size_t count = entries.contains(DT_HASH) ? memory.read<uint32_t>(place_of(DT_HASH) + 4)
                                                 : symbol_count_by_gnu_hash(memory, place_of(DT_GNU_HASH));
  add(module, memory.read_array<Elf64_Sym>(place_of(DT_SYMTAB), count),
      memory.read_all(place_of(DT_STRTAB), entries[DT_STRSZ]));
}

void RemoteSymbols::add(const LoadedModule& module, const std::vector<Elf64_Sym>& table, std::string names) {
  const std::string& kept = names_.emplace_back(std::move(names));
  for (const Elf64_Sym& entry : table) {
    if (entry.st_shndx == SHN_UNDEF || entry.st_name >= kept.size()) continue;
    const RemoteSymbol symbol{&kept[entry.st_name], {module.bias + entry.st_value, entry.st_size}};
    const unsigned type = ELF64_ST_TYPE(entry.st_info);
    if (type == STT_FUNC && module.code.contains(symbol.range.start)) functions_.push_back(symbol);
    // A file's own variables are many, and none is ever asked for.
    if (type == STT_OBJECT && ELF64_ST_BIND(entry.st_info) != STB_LOCAL) variables_.push_back(symbol);
  }
}

Range RemoteSymbols::range(std::string_view name) const {
  for (const auto* symbols : {&functions_, &variables_}) {
    if (const auto found = std::ranges::find(*symbols, name, &RemoteSymbol::name); found != symbols->end())
      return found->range;
  }
  return {};
}

}  // namespace memlog::launcher
