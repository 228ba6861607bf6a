// Finds ELF files by their build ids, whatever they are called, in folders that the user has named.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace memlog {

/// As much of the folder as can be read.
std::vector<std::filesystem::directory_entry> entries_of(const std::filesystem::path& folder);

class BuildIdIndex {
 public:
  /// So that naming a huge folder by mistake costs seconds.
  static constexpr size_t most_entries = 100'000;

  /// Reads the head of every file in and below the folder, the nearest first. It follows no link to a folder
  /// and stays on one file system.
  explicit BuildIdIndex(const std::filesystem::path& folder);

  [[nodiscard]] std::vector<std::filesystem::path> find(const std::string& build_id) const;
  [[nodiscard]] bool is_cut_short() const { return entry_count_ > most_entries; }

 private:
  std::map<std::string, std::vector<std::filesystem::path>> paths_;
  size_t entry_count_ = 0;
};

}  // namespace memlog
