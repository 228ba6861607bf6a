// An ELF file of any architecture, mapped for reading.
#pragma once

#include <libelf.h>

#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace memlog {

/// DWARF 5's .debug_sup, which ties a file to the one that holds what it shares with others.
struct Supplement {
  bool is_this_file = false;
  std::string name;
  std::string checksum;
};

class ElfFile {
 public:
  /// Null, with the cause in `problem`, unless the path is a regular ELF file. Never blocks on a FIFO and
  /// never opens a device.
  static std::unique_ptr<ElfFile> open(const std::filesystem::path& path, std::string* problem = nullptr);
  /// One that was found inside the file at `path`. Null unless it is ELF.
  static std::unique_ptr<ElfFile> from_bytes(std::string bytes, const std::filesystem::path& path);
  ~ElfFile();
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  [[nodiscard]] Elf* elf() const { return elf_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] uint64_t modified_ns() const { return modified_ns_; }
  [[nodiscard]] std::string_view contents() const;
  /// Raw bytes; empty if it has none.
  [[nodiscard]] std::string_view build_id() const;
  [[nodiscard]] bool has_dwarf() const { return has_dwarf_; }
  /// False for a debug file, which has only the headers of the code.
  [[nodiscard]] bool has_code() const;
  [[nodiscard]] bool has_section(std::string_view name) const { return find_section(name) != nullptr; }
  /// Decompressed; empty if it has none.
  [[nodiscard]] std::string_view section(std::string_view name) const;
  [[nodiscard]] std::optional<Supplement> supplement() const;
  /// Whether a section is compressed with zstd, and this libelf can't undo that.
  [[nodiscard]] bool has_unreadable_zstd() const;

  /// The start of the function that holds the address, by the unwind table, which stripping leaves in place.
  [[nodiscard]] std::optional<uint64_t> function_start(uint64_t address) const;

 private:
  ElfFile() = default;
  [[nodiscard]] Elf_Scn* find_section(std::string_view name) const;
  /// What the file loads at the address, up to the end of that segment.
  [[nodiscard]] std::string_view bytes_at(uint64_t address) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  std::string bytes_;  ///< Unless they are mapped.
  Elf* elf_ = nullptr;
  uint64_t modified_ns_ = 0;
  bool has_dwarf_ = false;
};

}  // namespace memlog
