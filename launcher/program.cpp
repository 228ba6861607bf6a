#include "launcher/program.h"

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <sstream>

#include "launcher/elf_file.h"
#include "launcher/failure.h"

namespace memlog::launcher {
namespace {

namespace fs = std::filesystem;

// Linux's own limits on a `#!` line, and on interpreters that are scripts themselves.
constexpr size_t max_first_line_bytes = 256;
constexpr int max_interpreters = 5;

/// 0 if the file can be executed, otherwise an errno.
int execution_error(const fs::path& path) {
  struct stat status {};
  if (stat(path.c_str(), &status) != 0) return errno;
  if (S_ISDIR(status.st_mode)) return EISDIR;
  if (!S_ISREG(status.st_mode)) return EACCES;
  return eaccess(path.c_str(), X_OK) == 0 ? 0 : errno;
}

/// The first executable match, or else the first file of that name, so that the error can name it.
std::optional<fs::path> search_path(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  const char* variable = std::getenv("PATH");
  std::istringstream folders(std::string(variable != nullptr ? variable : "/bin:/usr/bin") + ':');
  std::optional<fs::path> unusable;
  for (std::string folder; std::getline(folders, folder, ':');) {
    const fs::path path = fs::path(folder.empty() ? "." : folder) / name;
    if (execution_error(path) == 0) return path;
    if (std::error_code error; !unusable && is_regular_file(path, error)) unusable = path;
  }
  return unusable;
}

void require_executable(const fs::path& path, const std::string& subject) {
  const int error = execution_error(path);
  if (error == 0) return;
  const bool has_carriage_return = path.native().ends_with('\r');
  throw Failure(error == ENOENT ? Status::not_found : Status::cannot_execute,
                fmt::format("cannot run {}: {}{}", subject, std::strerror(error),
                            has_carriage_return ? " (the script has Windows line ends)" : ""));
}

/// What makes the kernel raise the program's privileges, whereupon the loader ignores LD_PRELOAD.
std::string_view privilege_of(const fs::path& path) {
  struct stat status {};
  struct statvfs mount {};
  if (stat(path.c_str(), &status) != 0 || statvfs(path.c_str(), &mount) != 0) return {};
  if ((mount.f_flag & ST_NOSUID) != 0 || prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) == 1) return {};
  if ((status.st_mode & S_ISUID) != 0 && status.st_uid != getuid()) return "is setuid";
  if ((status.st_mode & S_ISGID) != 0 && (status.st_mode & S_IXGRP) != 0 && status.st_gid != getgid()) {
    return "is setgid";
  }
  if (getuid() != 0 && getxattr(path.c_str(), "security.capability", nullptr, 0) > 0) {
    return "has file capabilities";
  }
  return {};
}

std::string obstacle_in(const ElfFile& elf, const std::string& subject) {
  if (!elf.is_loadable) throw Failure(Status::cannot_execute, subject + " is not a linked program");
  if (elf.architecture != own_architecture()) {
    return fmt::format(
        "{} is built for another architecture, {}, and this memlog for {}. Trace it with a "
        "memlog built for {}.",
        subject, elf.architecture, own_architecture(), elf.architecture);
  }
  if (elf.loader.find("ld-musl") != std::string::npos) {
    return subject +
           " uses the musl C library, and the tracer works only with glibc. Build it against glibc.";
  }
  const bool is_the_loader = elf.soname.starts_with("ld-linux");
  if (elf.loader.empty() && !is_the_loader) {
    return subject + " is statically linked, so the tracer can't be loaded into it. Link it dynamically.";
  }
  if (!is_the_loader)
    require_executable(elf.loader, fmt::format("{}, the loader of {}", elf.loader, subject));
  return {};
}

std::string first_line_of(const fs::path& path) {
  std::string start(max_first_line_bytes, '\0');
  std::ifstream file(path, std::ios::binary);
  file.read(start.data(), static_cast<std::streamsize>(start.size()));
  start.resize(static_cast<size_t>(file.gcount()));
  return start.substr(0, start.find('\n'));
}

/// Splits at blanks only, as the kernel does: a carriage return is part of a word.
std::vector<std::string> words_of(const std::string& line) {
  std::vector<std::string> words;
  for (size_t end = 0, start = 0; (start = line.find_first_not_of(" \t", end)) != std::string::npos;) {
    end = line.find_first_of(" \t", start);
    words.push_back(line.substr(start, end - start));
  }
  return words;
}

/// The program that will run a script. `#!/usr/bin/env NAME` stands for NAME.
fs::path interpreter_named_by(const std::vector<std::string>& words) {
  const size_t name = words.size() > 1 && words[1] == "-S" ? 2 : 1;
  if (fs::path(words[0]).filename() != "env" || name >= words.size()) return words[0];
  return search_path(words[name]).value_or(words[0]);
}

}  // namespace

Program find_program(const std::string& name) {
  const std::optional<fs::path> found = search_path(name);
  if (!found) {
    const bool is_here = execution_error(name) == 0;
    throw Failure(Status::not_found, fmt::format("{}: command not found{}", name,
                                                 is_here ? ". Did you mean ./" + name + "?" : ""));
  }
  Program program{.path = *found};
  fs::path path = program.path;
  std::string subject = path;
  for (int depth = 0; depth <= max_interpreters; ++depth) {
    require_executable(path, subject);
    const std::string line = first_line_of(path);
    const auto words = line.starts_with("#!") ? words_of(line.substr(2)) : std::vector<std::string>();
    if (!words.empty()) {
      path = interpreter_named_by(words);
      subject = fmt::format("{} (the interpreter of {})", path.native(), name);
      continue;
    }
    if (const std::optional<ElfFile> elf = read_elf_file(path)) {
      program.obstacle = obstacle_in(*elf, subject);
      program.needed = elf->needed;
    } else {
      program.needs_shell = line.find('\0') == std::string::npos;
    }
    if (const std::string_view privilege = privilege_of(path);
        program.obstacle.empty() && !privilege.empty()) {
      program.obstacle =
          fmt::format("{} {}, so the loader refuses to preload the tracer. Trace a plain copy of it.",
                      subject, privilege);
    }
    break;
  }
  return program;
}

}  // namespace memlog::launcher
