// From the paths that the user gave to open logs, told apart by their content.
#pragma once

#include <filesystem>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "read/source.h"

namespace memlog {

class LogFiles {
 public:
  /// Each path is a log, a folder of logs, a pipe, or `-` for standard input. Throws Error.
  explicit LogFiles(const std::vector<std::filesystem::path>& paths);

  [[nodiscard]] const std::vector<std::unique_ptr<Source>>& sources() const { return sources_; }

  /// Adds the logs that have appeared in the folders since the last look.
  void look_for_new_logs();

  /// About logs that are left out or repeated.
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

 private:
  void add_path(const std::filesystem::path& path);
  /// Returns whether the folder holds any log.
  bool add_folder(const std::filesystem::path& folder);
  bool add_file(InputFile file, bool was_named);
  void warn_of_copies();
  void warn_of_simultaneous_runs();

  std::vector<std::unique_ptr<Source>> sources_;
  std::vector<std::filesystem::path> folders_;
  std::set<FileIdentity> opened_;
  std::vector<std::string> warnings_;
};

}  // namespace memlog
