#include "symbols/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <zlib.h>

#include <cstdlib>
#include <sstream>
#include <vector>

namespace memlog {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view system_debug_folder = "/usr/lib/debug";

std::string setting(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::vector<fs::path> debug_folders() {
  std::vector<fs::path> folders;
  std::istringstream list(setting("MEMLOG_DEBUG_PATH"));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  folders.emplace_back(system_debug_folder);
  return folders;
}

fs::path debuginfod_cache() {
  if (fs::path cache = setting("DEBUGINFOD_CACHE_PATH"); !cache.empty()) return cache;
  const fs::path caches = setting("XDG_CACHE_HOME");
  return (caches.empty() ? fs::path(setting("HOME")) / ".cache" : caches) / "debuginfod_client";
}

/// The folder of the file itself, as debug files lie beside it and not beside a link to it.
fs::path real_folder(const ElfFile& file) {
  std::error_code error;
  const fs::path real = fs::canonical(file.path(), error);
  return (error ? file.path() : real).parent_path();
}

std::unique_ptr<ElfFile> first_with_build_id(const std::vector<fs::path>& paths, std::string_view build_id) {
  for (const fs::path& path : paths) {
    if (auto file = ElfFile::open(path); file && file->build_id() == build_id) return file;
  }
  return nullptr;
}

uint32_t checksum_of(const ElfFile& file) {
  const std::string_view bytes = file.contents();
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

}  // namespace

std::unique_ptr<ElfFile> find_by_build_id(std::string_view build_id) {
  if (build_id.empty()) return nullptr;
  std::string hex;
  for (const char byte : build_id) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));

  std::vector<fs::path> paths;
  for (const fs::path& folder : debug_folders()) {
    paths.push_back(folder / ".build-id" / hex.substr(0, 2) / (hex.substr(2) + ".debug"));
  }
  paths.push_back(debuginfod_cache() / hex / "debuginfo");
  return first_with_build_id(paths, build_id);
}

std::unique_ptr<ElfFile> find_by_debug_link(const ElfFile& binary) {
  GElf_Word checksum = 0;
  const char* name = dwelf_elf_gnu_debuglink(binary.elf(), &checksum);
  if (name == nullptr) return nullptr;

  const fs::path home = real_folder(binary);
  std::vector<fs::path> paths = {home / name, home / ".debug" / name};
  for (const fs::path& folder : debug_folders()) {
    paths.push_back(folder / home.relative_path() / name);
    paths.push_back(folder / name);
  }
  for (const fs::path& path : paths) {
    // A link may bear the binary's own name, and the binary has the right build id.
    std::error_code error;
    if (fs::equivalent(path, binary.path(), error)) continue;
    auto file = ElfFile::open(path);
    if (!file) continue;
    const bool have_ids = !binary.build_id().empty() && !file->build_id().empty();
    if (have_ids ? file->build_id() == binary.build_id() : checksum_of(*file) == checksum) return file;
  }
  return nullptr;
}

std::unique_ptr<ElfFile> find_shared_debug_file(const ElfFile& user, const fs::path& name,
                                                std::string_view build_id) {
  std::vector<fs::path> paths = {real_folder(user) / name};
  for (const fs::path& folder : debug_folders()) {
    paths.push_back(folder / name.lexically_relative(system_debug_folder));
  }
  auto file = first_with_build_id(paths, build_id);
  return file ? std::move(file) : find_by_build_id(build_id);
}

}  // namespace memlog
