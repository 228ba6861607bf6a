#include "launcher/attach/module_file.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gelf.h>

#include <cstring>
#include <filesystem>
#include <span>

namespace memlog::launcher {
namespace {

std::string_view contents_of(Elf_Scn* section) {
  const Elf_Data* data = section != nullptr ? elf_getdata(section, nullptr) : nullptr;
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

template <class Entry>
std::vector<Entry> entries_of(Elf_Scn* section) {
  const std::string_view bytes = contents_of(section);
  std::vector<Entry> entries(bytes.size() / sizeof(Entry));
  bytes.copy(reinterpret_cast<char*>(entries.data()), entries.size() * sizeof(Entry));
  return entries;
}

template <class Visit>
void for_each_section(Elf* elf, Visit visit) {
  for (Elf_Scn* section = nullptr; elf != nullptr && (section = elf_nextscn(elf, section)) != nullptr;) {
    if (GElf_Shdr header; gelf_getshdr(section, &header) != nullptr) visit(section, header);
  }
}

}  // namespace

LoadedFile::File LoadedFile::open_elf(const std::string& path) {
  File file;
  if (std::error_code error; !std::filesystem::is_regular_file(path, error)) return file;
  file.descriptor = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
  elf_version(EV_CURRENT);
  if (file.descriptor.is_open())
    file.elf.reset(elf_begin(file.descriptor.number(), ELF_C_READ_MMAP, nullptr));
  return file;
}

LoadedFile::LoadedFile(pid_t tid, const Memory& memory, const LoadedModule& module)
    : root_(fmt::format("/proc/{}/root", tid)), module_(module) {
  // The headers and the build id lie here, and tell the file from a newer one of the same name.
  constexpr size_t compared_bytes = 1024;
  const Mapping& mapping = module.first_mapping;
  const std::string start = memory.read_up_to(mapping.range.start, compared_bytes);
  // The first needs privilege. The path is the process's own, or ours if it has only changed its root.
  for (const std::string& path :
       {fmt::format("/proc/{}/map_files/{:x}-{:x}", tid, mapping.range.start, mapping.end()),
        root_ + mapping.path, mapping.path, fmt::format("/proc/{}/exe", tid)}) {
    File file = open_elf(path);
    size_t size_bytes = 0;
    const char* bytes = file.elf != nullptr ? elf_rawfile(file.elf.get(), &size_bytes) : nullptr;
    if (bytes == nullptr || start.empty() || !std::string_view(bytes, size_bytes).starts_with(start))
      continue;
    file_ = std::move(file);
    return;
  }
}

bool LoadedFile::add_symbols(Elf* elf, RemoteSymbols& symbols) const {
  bool has_table = false;
  for_each_section(elf, [&](Elf_Scn* section, const GElf_Shdr& header) {
    if (header.sh_type != SHT_SYMTAB) return;
    has_table = true;
    symbols.add(module_, entries_of<Elf64_Sym>(section),
                std::string(contents_of(elf_getscn(elf, header.sh_link))));
  });
  return has_table;
}

bool LoadedFile::add_symbols_to(RemoteSymbols& symbols) const {
  return add_symbols(file_.elf.get(), symbols);
}

bool LoadedFile::add_debug_symbols_to(RemoteSymbols& symbols) const {
  const void* id = nullptr;
  const ssize_t size_bytes = file_.elf != nullptr ? dwelf_elf_gnu_build_id(file_.elf.get(), &id) : 0;
  if (size_bytes < 2) return false;
  const std::span bytes(static_cast<const uint8_t*>(id), static_cast<size_t>(size_bytes));
  const File debug = open_elf(fmt::format("{}/usr/lib/debug/.build-id/{:02x}/{:02x}.debug", root_, bytes[0],
                                          fmt::join(bytes.subspan(1), "")));
  return add_symbols(debug.elf.get(), symbols);
}

Elf_Scn* LoadedFile::find_section(std::string_view name) const {
  size_t names = 0;
  if (file_.elf == nullptr || elf_getshdrstrndx(file_.elf.get(), &names) != 0) return nullptr;
  Elf_Scn* found = nullptr;
  for_each_section(file_.elf.get(), [&](Elf_Scn* section, const GElf_Shdr& header) {
    const char* own = elf_strptr(file_.elf.get(), names, header.sh_name);
    if (own != nullptr && own == name) found = section;
  });
  return found;
}

Range LoadedFile::section(std::string_view name) const {
  GElf_Shdr header{};
  Elf_Scn* found = find_section(name);
  if (found == nullptr || gelf_getshdr(found, &header) == nullptr) return {};
  return {module_.bias + header.sh_addr, header.sh_size};
}

std::vector<uintptr_t> LoadedFile::references_to(std::string_view name) const {
  const std::vector<Elf64_Sym> symbols = entries_of<Elf64_Sym>(find_section(".dynsym"));
  const std::string names(contents_of(find_section(".dynstr")));
  std::vector<uintptr_t> words;
  for (const char* table : {".rela.dyn", ".rela.plt"}) {
    for (const Elf64_Rela& entry : entries_of<Elf64_Rela>(find_section(table))) {
      const size_t index = ELF64_R_SYM(entry.r_info);
      if (index < symbols.size() && symbols[index].st_shndx == SHN_UNDEF &&
          symbols[index].st_name < names.size() && &names[symbols[index].st_name] == name)
        words.push_back(module_.bias + entry.r_offset);
    }
  }
  return words;
}

bool LoadedFile::has_constant(std::string_view text) const {
  const std::string_view constants = contents_of(find_section(".rodata"));
  return !constants.empty() &&
         memmem(constants.data(), constants.size(), text.data(), text.size()) != nullptr;
}

}  // namespace memlog::launcher
