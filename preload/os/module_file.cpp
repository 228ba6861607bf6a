#include "os/module_file.h"

#include <sys/mman.h>

#include <bit>

#include "os/loaded_modules.h"
#include "os/system_call.h"

namespace memlog::os {
namespace {

int open_file_of(const link_map& module) {
  if (*module.l_name != '\0') return open(module.l_name, O_RDONLY);
  // A program started as `ld.so ./program` has no AT_BASE, and the loader as its /proc/self/exe.
  const int file = auxiliary_value(AT_BASE) != 0 ? open("/proc/self/exe", O_RDONLY) : -1;
  return file >= 0 ? file : open(reinterpret_cast<const char*>(auxiliary_value(AT_EXECFN)), O_RDONLY);
}

uint32_t identity_of(const struct stat& status) {
  uint64_t hash = 0;
  for (const uint64_t word :
       {uint64_t{status.st_dev}, uint64_t{status.st_ino}, static_cast<uint64_t>(status.st_size),
        static_cast<uint64_t>(status.st_ctim.tv_sec), static_cast<uint64_t>(status.st_ctim.tv_nsec)})
    hash = (std::rotl(hash, 32) ^ word) * 0x9e37'79b9'7f4a'7c15ULL;
  return static_cast<uint32_t>(hash >> 32);
}

}  // namespace

ModuleFile::ModuleFile(const link_map& module) {
  const int file = open_file_of(module);
  if (file < 0) return;
  if (struct stat status{}; stat(file, status)) {
    const long start = call(SYS_mmap, nullptr, status.st_size, PROT_READ, MAP_PRIVATE, file, 0);
    if (start > 0) bytes_ = {reinterpret_cast<const char*>(start), static_cast<size_t>(status.st_size)};
    if (start > 0) identity_ = identity_of(status);
  }
  close(file);
}

ModuleFile::~ModuleFile() {
  if (!bytes_.empty()) call(SYS_munmap, bytes_.data(), bytes_.size());
}

void ModuleFile::release_pages() const { call(SYS_madvise, bytes_.data(), bytes_.size(), MADV_DONTNEED); }

template <class Item>
std::span<const Item> ModuleFile::items_at(uint64_t offset, uint64_t count) const {
  const bool fits = offset <= bytes_.size() && offset % alignof(Item) == 0 &&
                    count <= (bytes_.size() - offset) / sizeof(Item);
  if (!fits) return {};
  return {reinterpret_cast<const Item*>(bytes_.data() + offset), count};
}

ElfW(Ehdr) ModuleFile::header() const {
  const auto found = items_at<ElfW(Ehdr)>(0, 1);
  return !found.empty() && std::string_view(bytes_.data(), SELFMAG) == ELFMAG ? found[0] : ElfW(Ehdr){};
}

AddressRange ModuleFile::section(std::string_view name) const {
  const auto sections = items_at<ElfW(Shdr)>(header().e_shoff, header().e_shnum);
  if (header().e_shstrndx >= sections.size()) return {};
  const uint64_t names_offset = sections[header().e_shstrndx].sh_offset;
  for (const ElfW(Shdr) & section : sections) {
    const auto found = items_at<char>(names_offset + section.sh_name, name.size() + 1);
    if ((section.sh_flags & SHF_ALLOC) != 0 && !found.empty() && found.back() == '\0' &&
        std::string_view(found.data(), name.size()) == name)
      return {section.sh_addr, section.sh_size};
  }
  return {};
}

Symbols ModuleFile::symbols(uint32_t section_type) const {
  const auto sections = items_at<ElfW(Shdr)>(header().e_shoff, header().e_shnum);
  for (const ElfW(Shdr) & section : sections) {
    if (section.sh_type != section_type || section.sh_link >= sections.size()) continue;
    const auto names = items_at<char>(sections[section.sh_link].sh_offset, sections[section.sh_link].sh_size);
    if (!names.empty() && names.back() == '\0')
      return {items_at<ElfW(Sym)>(section.sh_offset, section.sh_size / sizeof(ElfW(Sym))), names};
  }
  return {};
}

/// Every linker puts them in the segment of the unwind tables, whether or not the code is there too.
std::span<const char> ModuleFile::constants() const {
  const auto segments = items_at<ElfW(Phdr)>(header().e_phoff, header().e_phnum);
  const auto tables = std::ranges::find(segments, ElfW(Word){PT_GNU_EH_FRAME}, &ElfW(Phdr)::p_type);
  for (const ElfW(Phdr) & segment : segments) {
    if (tables != segments.end() && segment.p_type == PT_LOAD &&
        tables->p_offset - segment.p_offset < segment.p_filesz)
      return items_at<char>(segment.p_offset, segment.p_filesz);
  }
  return {};
}

}  // namespace memlog::os
