#include "launcher/preload_list.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>
#include <sstream>

#include "launcher/elf_file.h"
#include "launcher/failure.h"
#include "text/quantities.h"

namespace memlog::launcher {
namespace {

namespace fs = std::filesystem;

struct Allocator {
  std::string_view name;
  std::string_view package;
  std::initializer_list<const char*> sonames;
};

constexpr Allocator allocators[] = {
    {"jemalloc", "libjemalloc2", {"libjemalloc.so.2", "libjemalloc.so"}},
    {"tcmalloc", "libtcmalloc-minimal4", {"libtcmalloc_minimal.so.4", "libtcmalloc.so.4"}},
    {"mimalloc", "libmimalloc-dev", {"libmimalloc.so.3", "libmimalloc.so.2", "libmimalloc.so"}},
};

/// LD_PRELOAD has no quoting: the loader splits it at spaces and colons, and expands `$LIB` and the like.
bool is_special(char c) { return c == ' ' || c == ':' || c == '$'; }
bool is_preloadable(const fs::path& path) { return std::ranges::none_of(path.native(), is_special); }

std::optional<fs::path> link_in(const fs::path& folder, const fs::path& library) {
  if (!folder.is_absolute() || !is_preloadable(folder)) return std::nullopt;
  std::string name = library.filename();
  std::ranges::replace_if(name, is_special, '_');
  const fs::path link = folder / fmt::format("{:x}", hash_value(library)) / name;
  std::error_code error;
  create_directories(link.parent_path(), error);
  create_symlink(library, link, error);
  return read_symlink(link, error) == library ? std::optional(link) : std::nullopt;
}

/// The library's path, or a link to it that LD_PRELOAD can hold. The link stays: a daemon may exec long after
/// the launcher is gone, and the log names the library by it.
fs::path preloadable_path(const fs::path& library) {
  if (is_preloadable(library)) return library;
  for (const auto& [variable, below] : {std::pair{"XDG_CACHE_HOME", "memlog"}, {"HOME", ".cache/memlog"}}) {
    const char* folder = std::getenv(variable);
    if (folder == nullptr) continue;
    if (const auto link = link_in(fs::path(folder) / below, library)) return *link;
  }
  if (char folder[] = "/tmp/memlog-XXXXXX"; mkdtemp(folder) != nullptr) {
    if (const auto link = link_in(folder, library)) return *link;
  }
  throw Failure(
      Status::cannot_trace,
      fmt::format("LD_PRELOAD can't hold {}, which has a space, a colon or a dollar sign, and there is "
                  "nowhere to make a link to it",
                  library.native()));
}

/// Asks the loader, as ldd does. dlopen would run the library, and fails on jemalloc's static TLS.
bool loader_finds(const std::string& soname) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return false;
  const pid_t child = fork();
  if (child == 0) {
    dup2(ends[1], STDOUT_FILENO);
    close(STDERR_FILENO);
    setenv("LD_TRACE_LOADED_OBJECTS", "1", 1);
    setenv("LD_PRELOAD", soname.c_str(), 1);
    execl("/proc/self/exe", "memlog", "--version", nullptr);
    _exit(1);
  }
  close(ends[1]);
  std::string listing;
  char buffer[4096];
  for (ssize_t size = 0; (size = read(ends[0], buffer, sizeof buffer)) > 0;) {
    listing.append(buffer, static_cast<size_t>(size));
  }
  close(ends[0]);
  if (child > 0) waitpid(child, nullptr, 0);
  return listing.find(soname + " => /") != std::string::npos;
}

/// An entry for LD_PRELOAD; none for glibc.
std::string allocator_entry(const std::string& choice) {
  if (choice.empty() || text::equal_ignoring_case(choice, "glibc")) return {};
  for (const Allocator& allocator : allocators) {
    if (!text::equal_ignoring_case(choice, allocator.name)) continue;
    for (const char* soname : allocator.sonames) {
      if (loader_finds(soname)) return soname;
    }
    throw Failure(
        Status::cannot_trace,
        fmt::format("{} is not installed. Install the package {}, or give --allocator the library's path.",
                    allocator.name, allocator.package));
  }
  const auto refuse = [&](const std::string& reason) {
    return Failure(Status::wrong_usage, fmt::format("--allocator {}: {}", choice, reason));
  };
  const std::optional<ElfFile> elf = read_elf_file(choice);
  if (!elf || !elf->is_loadable)
    throw refuse("expected glibc, jemalloc, tcmalloc, mimalloc or a shared library");
  if (elf->architecture != own_architecture()) throw refuse("it is built for " + elf->architecture);
  if (!elf->exports_malloc) throw refuse("it does not define malloc");
  return preloadable_path(fs::absolute(choice));
}

void warn_of_own_allocator(const Program& program, const std::string& entry) {
  for (const std::string& library : program.needed) {
    for (const Allocator& allocator : allocators) {
      if (library.find(allocator.name) == std::string::npos ||
          entry.find(allocator.name) != std::string::npos) {
        continue;
      }
      say(fmt::format(
          "{} is linked with {}, {}", program.path.native(), allocator.name,
          entry.empty() ? "and stays on it" : "and may crash if it calls that by its own interface"));
    }
  }
}

}  // namespace

std::string preload_list(const fs::path& tracer, const std::string& allocator, const Program& program) {
  // The tracer forwards to whichever allocator follows it.
  std::string list = preloadable_path(tracer);
  const std::string entry = allocator_entry(allocator);
  if (!entry.empty()) list += ':' + entry;
  if (!allocator.empty()) warn_of_own_allocator(program, entry);

  const char* variable = std::getenv("LD_PRELOAD");
  std::string inherited = variable != nullptr ? variable : "";
  std::ranges::replace(inherited, ' ', ':');
  std::istringstream libraries(inherited);
  for (std::string library; std::getline(libraries, library, ':');) {
    // A second tracer would count every block again.
    if (!library.empty() && fs::path(library).filename() != tracer.filename()) list += ':' + library;
  }
  return list;
}

}  // namespace memlog::launcher
