#include "launcher/installation.h"

#include <fmt/format.h>
#include <gnu/libc-version.h>
#include <sys/utsname.h>

#include <cstring>
#include <vector>

#include "launcher/elf_file.h"
#include "launcher/failure.h"

namespace memlog::launcher {
namespace {

namespace fs = std::filesystem;

fs::path own_folder() { return fs::read_symlink("/proc/self/exe").parent_path(); }

void require_version(const char* name, const char* version, const char* oldest) {
  if (strverscmp(version, oldest) >= 0) return;
  throw Failure(Status::cannot_trace, fmt::format("the tracer needs {} {} or later, and this system has {}",
                                                  name, oldest, version));
}

}  // namespace

fs::path find_tracer() {
  const fs::path here = own_folder();
  const fs::path lib = here.parent_path() / "lib";
  std::vector<fs::path> folders{here, lib, here.parent_path() / "lib64"};
  // Debian keeps libraries one level further down, in a folder for each architecture.
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(lib, error)) {
    if (entry.path().filename().native().find("-linux-") != std::string::npos)
      folders.push_back(entry.path());
  }
  for (const fs::path& folder : folders) {
    const std::optional<ElfFile> elf = read_elf_file(folder / "libmemlog.so");
    if (elf && elf->architecture == own_architecture()) return folder / "libmemlog.so";
  }
  throw Failure(Status::cannot_trace, fmt::format("cannot find the tracer, libmemlog.so, in {} or {}",
                                                  here.native(), lib.native()));
}

fs::path find_reporter() {
  fs::path path = own_folder() / "memlog-report";
  if (std::error_code error; is_regular_file(path, error)) return path;
  throw Failure(Status::cannot_trace,
                fmt::format("cannot find {}. With --no-report, memlog only records.", path.native()));
}

void require_supported_system() {
  require_version("glibc", gnu_get_libc_version(), "2.35");  // _dl_find_object
  if (utsname system{}; uname(&system) == 0)
    require_version("Linux", system.release, "4.14");  // MADV_WIPEONFORK
}

}  // namespace memlog::launcher
