#include "symbols/elf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <gelf.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <system_error>

namespace memlog {
namespace {

/// Zero past the end, so that a damaged table finds nothing.
template <class Integer>
Integer read_at(std::string_view bytes, size_t offset) {
  Integer value = 0;
  if (offset + sizeof value <= bytes.size()) std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

template <class Predicate>
std::optional<GElf_Phdr> find_segment(Elf* elf, Predicate wanted) {
  GElf_Phdr segment;
  for (int i = 0; gelf_getphdr(elf, i, &segment) != nullptr; ++i) {
    if (wanted(segment)) return segment;
  }
  return std::nullopt;
}

template <class Predicate>
Elf_Scn* first_section(Elf* elf, Predicate wanted) {
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) != nullptr && wanted(section, header)) return section;
  }
  return nullptr;
}

/// The size of the function that a frame description entry covers. The entry's length and its CIE pointer
/// are followed by the start and the size, in four bytes each or, in the large code model, eight.
uint64_t covered_bytes(std::string_view entry, uint64_t entry_address, uint64_t start) {
  constexpr size_t start_offset = 8;
  const auto wide_start = read_at<uint64_t>(entry, start_offset);
  if (wide_start == start || entry_address + start_offset + wide_start == start) {
    return read_at<uint64_t>(entry, start_offset + sizeof(uint64_t));
  }
  return read_at<uint32_t>(entry, start_offset + sizeof(uint32_t));
}

}  // namespace

std::unique_ptr<ElfFile> ElfFile::open(const std::filesystem::path& path, std::string* problem) {
  const auto fail = [&](std::string cause) {
    if (problem != nullptr) *problem = std::move(cause);
    return nullptr;
  };
  struct stat status {};
  if (::stat(path.c_str(), &status) != 0) return fail(std::generic_category().message(errno));
  if (!S_ISREG(status.st_mode)) return fail("not a regular file");

  std::unique_ptr<ElfFile> file(new ElfFile);
  file->path_ = path;
  // The path may have been replaced since it was checked.
  file->descriptor_ = ::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
  if (file->descriptor_ < 0) return fail(std::generic_category().message(errno));
  if (fstat(file->descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return fail("not a regular file");
  file->modified_ns_ = static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 + status.st_mtim.tv_nsec;

  // A search meets many other files, and touching a mapped one would read far ahead.
  char magic[SELFMAG] = {};
  if (pread(file->descriptor_, magic, SELFMAG, 0) != SELFMAG || std::memcmp(magic, ELFMAG, SELFMAG) != 0)
    return fail("not an ELF file");

  elf_version(EV_CURRENT);
  file->elf_ = elf_begin(file->descriptor_, ELF_C_READ_MMAP, nullptr);
  if (elf_kind(file->elf_) != ELF_K_ELF) return fail("not an ELF file");
  file->has_dwarf_ = file->has_section(".debug_info") || file->has_section(".zdebug_info");

  // A run may have more modules than we may have descriptors. libdw alone needs one, to find split units.
  if (!file->has_dwarf() && elf_cntl(file->elf_, ELF_C_FDREAD) == 0) {
    close(file->descriptor_);
    file->descriptor_ = -1;
  }
  return file;
}

std::unique_ptr<ElfFile> ElfFile::from_bytes(std::string bytes, const std::filesystem::path& path) {
  std::unique_ptr<ElfFile> file(new ElfFile);
  file->path_ = path;
  file->bytes_ = std::move(bytes);
  elf_version(EV_CURRENT);
  file->elf_ = elf_memory(file->bytes_.data(), file->bytes_.size());
  return elf_kind(file->elf_) == ELF_K_ELF ? std::move(file) : nullptr;
}

ElfFile::~ElfFile() {
  elf_end(elf_);
  if (descriptor_ >= 0) close(descriptor_);
}

std::string_view ElfFile::contents() const {
  size_t size_bytes = 0;
  const char* bytes = elf_rawfile(elf_, &size_bytes);
  return bytes != nullptr ? std::string_view(bytes, size_bytes) : std::string_view();
}

std::string_view ElfFile::build_id() const {
  const void* bytes = nullptr;
  const ssize_t size_bytes = dwelf_elf_gnu_build_id(elf_, &bytes);
  if (size_bytes <= 0) return {};
  return {static_cast<const char*>(bytes), static_cast<size_t>(size_bytes)};
}

Elf_Scn* ElfFile::find_section(std::string_view name) const {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return nullptr;
  return first_section(elf_, [&](Elf_Scn* /*section*/, const GElf_Shdr& header) {
    const char* own_name = elf_strptr(elf_, names, header.sh_name);
    return header.sh_type != SHT_NOBITS && own_name != nullptr && own_name == name;
  });
}

bool ElfFile::has_code() const {
  return first_section(elf_, [](Elf_Scn* /*section*/, const GElf_Shdr& header) {
           return header.sh_type == SHT_NOBITS && (header.sh_flags & SHF_EXECINSTR) != 0;
         }) == nullptr;
}

std::string_view ElfFile::section(std::string_view name) const {
  Elf_Scn* section = find_section(name);
  if (section == nullptr) return {};
  elf_compress(section, 0, 0);
  const Elf_Data* data = elf_getdata(section, nullptr);
  if (data == nullptr || data->d_buf == nullptr) return {};
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

// A version in two bytes, a flag, a C string, and the checksum after its size, which is a LEB128.
std::optional<Supplement> ElfFile::supplement() const {
  constexpr size_t name_offset = 3;
  const std::string_view bytes = section(".debug_sup");
  const size_t name_end = bytes.find('\0', name_offset);
  if (name_end == std::string_view::npos || name_end + 2 > bytes.size()) return std::nullopt;
  return Supplement{bytes[name_offset - 1] != 0,
                    std::string(bytes.substr(name_offset, name_end - name_offset)),
                    std::string(bytes.substr(name_end + 2, read_at<uint8_t>(bytes, name_end + 1)))};
}

bool ElfFile::has_unreadable_zstd() const {
  constexpr GElf_Word zstd = 2;  // ELFCOMPRESS_ZSTD, which older headers lack.
  const auto is_zstd = [&](Elf_Scn* section, const GElf_Shdr& header) {
    GElf_Chdr compression;
    return (header.sh_flags & SHF_COMPRESSED) != 0 && gelf_getchdr(section, &compression) != nullptr &&
           compression.ch_type == zstd;
  };
  Elf_Scn* section = first_section(elf_, is_zstd);
  return section != nullptr && elf_compress(section, 0, 0) < 0;
}

std::string_view ElfFile::bytes_at(uint64_t address) const {
  const auto segment = find_segment(elf_, [&](const GElf_Phdr& candidate) {
    return candidate.p_type == PT_LOAD && address - candidate.p_vaddr < candidate.p_filesz;
  });
  if (!segment) return {};
  const uint64_t skipped = address - segment->p_vaddr;
  const std::string_view file = contents();
  if (segment->p_offset + skipped > file.size()) return {};
  return file.substr(segment->p_offset + skipped, segment->p_filesz - skipped);
}

// libdw gives the bounds of an unwind rule but not of its function, so this reads .eh_frame_hdr itself: a
// version, three encodings, a pointer, a count, and sorted pairs of (function, entry) offsets.
std::optional<uint64_t> ElfFile::function_start(uint64_t address) const {
  constexpr size_t count_offset = 8;
  constexpr size_t pairs_offset = 12;
  constexpr size_t pair_bytes = 8;
  constexpr char usual_form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                 DW_EH_PE_datarel | DW_EH_PE_sdata4};

  const auto segment =
      find_segment(elf_, [](const GElf_Phdr& candidate) { return candidate.p_type == PT_GNU_EH_FRAME; });
  if (!segment) return std::nullopt;
  const std::string_view table = bytes_at(segment->p_vaddr);
  if (!table.starts_with(std::string_view(usual_form, sizeof usual_form))) return std::nullopt;
  const auto column = [&](size_t pair, size_t field) {
    return segment->p_vaddr + read_at<int32_t>(table, pairs_offset + pair * pair_bytes + field * 4);
  };

  size_t after = 0;
  for (size_t end = read_at<uint32_t>(table, count_offset); after < end;) {
    const size_t middle = (after + end) / 2;
    if (column(middle, 0) <= address) {
      after = middle + 1;
    } else {
      end = middle;
    }
  }
  if (after == 0) return std::nullopt;
  const uint64_t start = column(after - 1, 0);
  const uint64_t entry = column(after - 1, 1);
  if (address - start >= covered_bytes(bytes_at(entry), entry, start)) return std::nullopt;
  return start;
}

}  // namespace memlog
