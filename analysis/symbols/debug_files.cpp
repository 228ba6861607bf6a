#include "symbols/debug_files.h"

#include <elfutils/libdwelf.h>
#include <fmt/format.h>
#include <zlib.h>

#include <algorithm>
#include <sstream>

#include "symbols/mini_debug_info.h"

namespace memlog {
namespace {

namespace fs = std::filesystem;
using Paths = std::vector<fs::path>;

constexpr std::string_view system_debug_folder = "/usr/lib/debug";

Paths debug_path() {
  Paths folders;
  std::istringstream list(environment_variable("MEMLOG_DEBUG_PATH"));
  for (std::string folder; std::getline(list, folder, ':');) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

/// Where `path` may be: under each of the user's folders, and under /usr/lib/debug of each root.
Paths in_debug_folders(const fs::path& path, const std::vector<FileRoot>& roots) {
  Paths paths;
  for (const fs::path& folder : debug_path()) paths.push_back(folder / path);
  for (const FileRoot& root : roots) paths.push_back(root.locate(system_debug_folder / path));
  return paths;
}

bool is_same_build(const ElfFile& file, const Module& module) {
  if (!module.build_id.empty()) return file.build_id() == module.build_id;
  // An archive, such as a container's image, keeps whole seconds.
  const uint64_t whole_seconds_ns = module.modified_ns - module.modified_ns % 1'000'000'000;
  return file.contents().size() == module.file_bytes &&
         (file.modified_ns() == module.modified_ns || file.modified_ns() == whole_seconds_ns);
}

/// Keeps the file if it is the module's and tells more than those so far. Returns whether there is DWARF now.
bool offer(const fs::path& path, const Module& module, ModuleFiles& files) {
  std::unique_ptr<ElfFile> file = ElfFile::open(path);
  if (!file || !is_same_build(*file, module)) return false;
  if (!files.binary && file->has_code()) {
    files.binary = std::move(file);
  } else if (file->has_dwarf() || (!files.debug_file && file->has_section(".symtab"))) {
    files.debug_file = std::move(file);
  }
  return files.with_dwarf() != nullptr;
}

/// Links from a file start beside the file itself, and not beside a link to it. Under another root it has
/// been opened by its real path, which only looks like a link from here.
Paths beside(const ElfFile& file, const fs::path& name) {
  return {FileRoot().real_path(file.path()).parent_path() / name, file.path().parent_path() / name};
}

void append(Paths& paths, const Paths& more) { paths.insert(paths.end(), more.begin(), more.end()); }

uint32_t checksum_of(const ElfFile& file) {
  const std::string_view bytes = file.contents();
  return static_cast<uint32_t>(crc32_z(0, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

/// Gives `take` each file that is filed under the build id, until it returns true.
template <class Take>
bool find_on_disk(const std::string& build_id, const std::vector<FileRoot>& roots, Take take) {
  if (build_id.empty()) return false;
  std::string hex;
  for (const char byte : build_id) hex += fmt::format("{:02x}", static_cast<uint8_t>(byte));

  Paths paths;
  // As distributions and gdb name a binary and its debug file, and then as perf does.
  for (const char* ending : {"", ".debug", "/elf", "/debug"})
    append(paths, in_debug_folders(fmt::format(".build-id/{}/{}{}", hex.substr(0, 2), hex.substr(2), ending),
                                   roots));
  for (const char* name : {"executable", "debuginfo"}) paths.push_back(Debuginfod::cache() / hex / name);
  return std::ranges::any_of(paths, take);
}

/// Returns the path of a file that has the link's name but is of another build, if that is all it found.
fs::path follow_debug_link(const Module& module, ModuleFiles& files) {
  GElf_Word checksum = 0;
  const char* name = files.binary ? dwelf_elf_gnu_debuglink(files.binary->elf(), &checksum) : nullptr;
  if (name == nullptr) return {};
  const ElfFile& binary = *files.binary;

  Paths paths = beside(binary, name);
  append(paths, beside(binary, fs::path(".debug") / name));
  for (const FileRoot& root : files.roots) {
    const fs::path home = root.real_path(module.path).parent_path();
    append(paths, {root.locate(home / name), root.locate(home / ".debug" / name)});
    append(paths, in_debug_folders(home.relative_path() / name, {root}));
  }
  append(paths, in_debug_folders(name, files.roots));

  fs::path other_build;
  for (const fs::path& path : paths) {
    // A link may bear the binary's own name, and the binary has the right build id.
    std::error_code error;
    if (path == other_build || fs::equivalent(path, binary.path(), error)) continue;
    auto file = ElfFile::open(path);
    if (!file) continue;
    const bool have_ids = !binary.build_id().empty() && !file->build_id().empty();
    if (have_ids ? file->build_id() == binary.build_id() : checksum_of(*file) == checksum) {
      files.debug_file = std::move(file);
      if (files.with_dwarf() != nullptr) break;
    } else {
      other_build = path;
    }
  }
  return files.debug_file ? fs::path() : other_build;
}

}  // namespace

const ElfFile* ModuleFiles::with_dwarf() const {
  for (const ElfFile* file : {binary.get(), debug_file.get()}) {
    if (file != nullptr && file->has_dwarf()) return file;
  }
  return nullptr;
}

bool ModuleFiles::has_full_table() const {
  return (binary && binary->has_section(".symtab")) || (debug_file && debug_file->has_section(".symtab"));
}

FileFinder::FileFinder(const Catalog& catalog, const fs::path& sysroot) : live_processes_(catalog) {
  const fs::path folder = sysroot.empty() ? fs::path(environment_variable("MEMLOG_SYSROOT")) : sysroot;
  if (!folder.empty()) {
    check_sysroot(folder);
    roots_.push_back({folder});
  }
  roots_.emplace_back();
}

template <class Take>
bool FileFinder::search_for(const std::string& build_id, std::vector<std::string>& problems, Take take) {
  if (build_id.empty()) return false;
  for (const fs::path& folder : debug_path()) {
    const BuildIdIndex& index = indexes_.try_emplace(folder, folder).first->second;
    if (std::ranges::any_of(index.find(build_id), take)) return true;
    if (index.is_cut_short()) {
      problems.push_back(
          fmt::format("only {} files of {} were searched; name smaller folders in MEMLOG_DEBUG_PATH",
                      BuildIdIndex::most_entries, folder.string()));
    }
  }
  return take(debuginfod_.fetch(Debuginfod::Kind::debug_file, build_id, problems));
}

void FileFinder::find_binary(const Module& module, ModuleFiles& files) {
  const auto is_under = [&](const FileRoot& root) {
    std::string cause;
    std::unique_ptr<ElfFile> file = ElfFile::open(root.locate(module.path), &cause);
    if (file && is_same_build(*file, module)) {
      files.binary = std::move(file);
    } else if (files.absence.empty()) {
      const std::string place = root.folder.empty() ? "" : " under " + root.folder.string();
      files.absence = file ? "has changed since the run" + (place.empty() ? "" : "," + place)
                           : fmt::format("can't be read{} ({})", place, cause);
    }
    return files.binary != nullptr;
  };
  files.roots = roots_;
  if (std::ranges::any_of(roots_, is_under)) return;

  const LiveProcesses::Found live = live_processes_.find();
  files.roots.insert(files.roots.end(), live.roots.begin(), live.roots.end());
  if (std::ranges::any_of(live.roots, is_under)) return;
  for (const fs::path& process : live.of_run) {
    for (const fs::path& link : links_to_loaded_file(process, module.path)) {
      offer(link, module, files);
      if (files.binary) return;
    }
  }
}

ModuleFiles FileFinder::files_of(const Module& module, std::vector<std::string>& problems) {
  ModuleFiles files;
  const auto take = [&](const fs::path& path) { return offer(path, module, files); };
  find_binary(module, files);
  if (files.with_dwarf() != nullptr || find_on_disk(module.build_id, files.roots, take)) return files;
  // Without a build id, only its name can lead to it.
  if (!files.binary && std::ranges::any_of(in_debug_folders(fs::path(module.path).filename(), {}), take))
    return files;
  fs::path other_build = follow_debug_link(module, files);
  const bool had_binary = files.binary != nullptr;
  if (files.with_dwarf() != nullptr || search_for(module.build_id, problems, take)) return files;
  if (!files.binary && take(debuginfod_.fetch(Debuginfod::Kind::binary, module.build_id, problems)))
    return files;
  if (!had_binary) other_build = follow_debug_link(module, files);

  if (!files.debug_file && !other_build.empty()) {
    problems.push_back(fmt::format("{} is stripped, and its debug file {} is from another build", module.path,
                                   other_build.string()));
  }
  if (files.binary && !files.debug_file) {
    std::string cause;
    files.debug_file = mini_debug_info_of(*files.binary, cause);
    if (!cause.empty())
      problems.push_back(
          fmt::format("{} has names in .gnu_debugdata that can't be read ({})", module.path, cause));
  }
  return files;
}

std::unique_ptr<ElfFile> FileFinder::shared_file_of(const ModuleFiles& files, const fs::path& name,
                                                    const std::string& id,
                                                    std::vector<std::string>& problems) {
  std::unique_ptr<ElfFile> found;
  const auto take = [&](const fs::path& path) {
    found = ElfFile::open(path);
    if (!found || id.empty()) return false;
    const std::optional<Supplement> supplement = found->supplement();
    return found->build_id() == id || (supplement && supplement->is_this_file && supplement->checksum == id);
  };
  Paths paths = beside(*files.with_dwarf(), name);
  for (const FileRoot& root : files.roots) paths.push_back(root.locate(name));
  append(paths, in_debug_folders(name.lexically_relative(system_debug_folder), {}));
  append(paths, in_debug_folders(name.filename(), {}));
  const bool is_found = std::ranges::any_of(paths, take) || find_on_disk(id, files.roots, take) ||
                        search_for(id, problems, take);
  return is_found ? std::move(found) : nullptr;
}

}  // namespace memlog
