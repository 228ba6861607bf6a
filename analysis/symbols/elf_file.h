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

class ElfFile {
 public:
  /// Null, with the cause in `problem`, unless the path is a regular ELF file. Never blocks on a FIFO and
  /// never opens a device.
  static std::unique_ptr<ElfFile> open(const std::filesystem::path& path, std::string* problem = nullptr);
  ~ElfFile();
  ElfFile(const ElfFile&) = delete;
  ElfFile& operator=(const ElfFile&) = delete;

  [[nodiscard]] Elf* elf() const { return elf_; }
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] uint64_t modified_ns() const { return modified_ns_; }
  [[nodiscard]] std::string_view contents() const;
  /// Raw bytes; empty if it has none.
  [[nodiscard]] std::string_view build_id() const;
  [[nodiscard]] bool has_dwarf() const;

  /// The start of the function that holds the address, by the unwind table, which stripping leaves in place.
  [[nodiscard]] std::optional<uint64_t> function_start(uint64_t address) const;

 private:
  ElfFile() = default;
  /// What the file loads at the address, up to the end of that segment.
  [[nodiscard]] std::string_view bytes_at(uint64_t address) const;

  std::filesystem::path path_;
  int descriptor_ = -1;
  Elf* elf_ = nullptr;
  uint64_t modified_ns_ = 0;
};

}  // namespace memlog
