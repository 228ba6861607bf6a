#include "output/formats.h"

#include <algorithm>
#include <array>

#include "text/glob.h"
#include "text/quantities.h"

namespace memlog {
namespace {

// A file has the format of the last row that matches it, so `*.trace.json` comes after `*.json`.
constexpr std::array table{
    Format{"text", "*.txt, *.text, *.out", write_text},
    Format{"json", "*.json", write_json},
    Format{"csv", "*.csv", write_csv},
};

}  // namespace

std::span<const Format> formats() { return table; }

const Format* format_of_file(const std::filesystem::path& path) {
  std::string name = path.filename().string();
  std::ranges::transform(name, name.begin(), text::to_lower);
  const Format* found = nullptr;
  for (const Format& format : table) {
    if (text::any_glob_matches(format.file_names, name)) found = &format;
  }
  return found;
}

}  // namespace memlog
