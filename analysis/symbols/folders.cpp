#include "symbols/folders.h"

#include <sys/stat.h>

#include <algorithm>
#include <deque>

#include "symbols/elf_file.h"

namespace memlog {
namespace {

namespace fs = std::filesystem;

dev_t device_of(const fs::path& path) {
  struct stat status {};
  stat(path.c_str(), &status);
  return status.st_dev;
}

}  // namespace

std::vector<fs::directory_entry> entries_of(const fs::path& folder) {
  std::vector<fs::directory_entry> entries;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(*entry);
  }
  return entries;
}

BuildIdIndex::BuildIdIndex(const fs::path& folder) {
  // A shorter id was given by hand, and many files may have it.
  constexpr size_t least_id_bytes = 8;
  const dev_t device = device_of(folder);
  for (std::deque<fs::path> folders{folder}; !folders.empty(); folders.pop_front()) {
    std::vector<fs::directory_entry> entries = entries_of(folders.front());
    std::sort(entries.begin(), entries.end());
    for (const fs::directory_entry& entry : entries) {
      if (++entry_count_ > most_entries) return;
      if (std::error_code error; entry.is_directory(error)) {
        // The names in .build-id say what is there, and .git holds no programs.
        const bool is_needless = entry.path().filename() == ".build-id" || entry.path().filename() == ".git";
        if (!is_needless && !entry.is_symlink(error) && device_of(entry) == device) folders.push_back(entry);
      } else if (const auto file = ElfFile::open(entry); file && file->build_id().size() >= least_id_bytes) {
        paths_[std::string(file->build_id())].push_back(entry);
      }
    }
  }
}

std::vector<fs::path> BuildIdIndex::find(const std::string& build_id) const {
  const auto found = paths_.find(build_id);
  return found != paths_.end() ? found->second : std::vector<fs::path>();
}

}  // namespace memlog
