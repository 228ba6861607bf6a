#include "launcher/elf_file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <gelf.h>
#include <link.h>
#include <unistd.h>

#include <cstring>

// The linker defines this at the program's own ELF header.
extern "C" const ElfW(Ehdr) __ehdr_start;

namespace memlog::launcher {
namespace {

std::string architecture_name(unsigned machine, unsigned char elf_class) {
  const bool wide = elf_class == ELFCLASS64;
  switch (machine) {
    case EM_X86_64: return wide ? "x86-64" : "x32";
    case EM_386: return "32-bit x86";
    case EM_AARCH64: return "AArch64";
    case EM_ARM: return "32-bit Arm";
    case EM_RISCV: return "RISC-V";
    case EM_PPC:
    case EM_PPC64: return "PowerPC";
    case EM_S390: return "IBM Z";
    default: return fmt::format("ELF machine {}", machine);
  }
}

void read_loader(Elf* elf, ElfFile& file) {
  size_t size = 0;
  const char* bytes = elf_rawfile(elf, &size);
  GElf_Phdr segment;
  for (int i = 0; bytes != nullptr && gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    if (segment.p_type != PT_INTERP || segment.p_offset >= size) continue;
    const char* name = bytes + segment.p_offset;
    file.loader.assign(name, strnlen(name, std::min<size_t>(segment.p_filesz, size - segment.p_offset)));
  }
}

void read_section(Elf* elf, Elf_Scn* section, ElfFile& file) {
  GElf_Shdr header;
  if (gelf_getshdr(section, &header) == nullptr) return;
  const auto text_at = [&](size_t offset) {
    const char* text = elf_strptr(elf, header.sh_link, offset);
    return text != nullptr ? std::string_view(text) : std::string_view();
  };
  if (header.sh_type == SHT_DYNAMIC) {
    GElf_Dyn entry;
    for (int i = 0; gelf_getdyn(elf_getdata(section, nullptr), i, &entry) != nullptr; ++i) {
      if (entry.d_tag == DT_NEEDED) file.needed.emplace_back(text_at(entry.d_un.d_val));
      if (entry.d_tag == DT_SONAME) file.soname = text_at(entry.d_un.d_val);
    }
  } else if (header.sh_type == SHT_DYNSYM) {
    GElf_Sym symbol;
    for (int i = 0; gelf_getsym(elf_getdata(section, nullptr), i, &symbol) != nullptr; ++i) {
      if (symbol.st_shndx != SHN_UNDEF && text_at(symbol.st_name) == "malloc") file.exports_malloc = true;
    }
  }
}

}  // namespace

std::optional<ElfFile> read_elf_file(const std::filesystem::path& path) {
  std::error_code error;
  if (!is_regular_file(path, error)) return std::nullopt;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) return std::nullopt;
  elf_version(EV_CURRENT);
  Elf* elf = elf_begin(descriptor, ELF_C_READ_MMAP, nullptr);
  std::optional<ElfFile> file;
  if (GElf_Ehdr header; gelf_getehdr(elf, &header) != nullptr) {
    file.emplace();
    file->architecture = architecture_name(header.e_machine, header.e_ident[EI_CLASS]);
    file->is_loadable = header.e_type == ET_EXEC || header.e_type == ET_DYN;
    read_loader(elf, *file);
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
      read_section(elf, section, *file);
    }
  }
  elf_end(elf);
  close(descriptor);
  return file;
}

const std::string& own_architecture() {
  static const std::string name = architecture_name(__ehdr_start.e_machine, __ehdr_start.e_ident[EI_CLASS]);
  return name;
}

}  // namespace memlog::launcher
