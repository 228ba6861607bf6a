#include "launcher/run_logs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "base/pid_namespace.h"
#include "format/board.h"
#include "launcher/clock.h"
#include "launcher/failure.h"
#include "read/input_file.h"

namespace memlog::launcher {
namespace {

namespace fs = std::filesystem;

/// A glob(3) pattern for every name that the tracer could make of `file`, PATH.PID included.
std::string pattern_for(const std::string& file) {
  std::string pattern;
  for (size_t i = 0; i < file.size(); ++i) {
    if (file[i] == '%' && (file[i + 1] == 'p' || file[i + 1] == 'h')) {
      pattern += '*';
      ++i;
      continue;
    }
    if (file[i] == '%' && file[i + 1] == '%') ++i;
    if (std::strchr("*?[\\", file[i]) != nullptr) pattern += '\\';
    pattern += file[i];
  }
  return pattern + '*';
}

/// The name that the tracer makes of `file`. Nothing if it has %p and no pid is given.
std::optional<std::string> name_of(const std::string& file, std::optional<uint32_t> pid = std::nullopt) {
  std::string name;
  for (size_t i = 0; i < file.size(); ++i) {
    const char code = file[i] == '%' ? file[i + 1] : '\0';
    if (code == 'p') {
      if (!pid) return std::nullopt;
      name += std::to_string(*pid);
      ++i;
      continue;
    }
    utsname system{};
    if (code == 'h') uname(&system);
    name += code == 'h' ? std::string(system.nodename) : std::string(1, file[i]);
    if (code == 'h' || code == '%') ++i;
  }
  return name;
}

std::vector<std::string> paths_matching(const std::string& pattern) {
  glob_t found{};
  std::vector<std::string> paths;
  if (glob(pattern.c_str(), GLOB_PERIOD, nullptr, &found) == 0)
    paths.assign(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

std::optional<format::FileHeader> header_of(const std::string& path) {
  if (std::error_code error; !fs::is_regular_file(path, error)) return std::nullopt;
  format::FileHeader header{};
  std::ifstream file(path, std::ios::binary);
  file.read(reinterpret_cast<char*>(&header), sizeof header);
  if (!file || header.checksum != header.expected_checksum()) return std::nullopt;
  return header;
}

std::string with_percents_doubled(const std::string& text) {
  std::string result;
  for (const char c : text) result.append(c == '%' ? 2 : 1, c);
  return result;
}

/// The tracer follows a link, even a dangling one, so a diverted log is beside its target.
fs::path link_target(fs::path path) {
  constexpr int max_links = 40;
  std::error_code error;
  for (int links = 0; links < max_links && is_symlink(path, error) && !is_other(path, error); ++links) {
    path = path.parent_path() / read_symlink(path, error);
  }
  return path;
}

fs::path place_of(const fs::path& file) {
  std::error_code error;
  return link_target(is_directory(file, error) ? file / "memory.log" : file);
}

void require_place_for(const fs::path& file) {
  const auto refuse = [&](const std::string& reason) {
    return Failure(
        Status::cannot_trace,
        fmt::format("cannot write the log {}: {}. Choose another place with --file.", file.native(), reason));
  };
  std::error_code error;
  if (is_other(file, error)) throw refuse("it is not a regular file");
  const fs::path folder = file.has_parent_path() ? file.parent_path() : ".";
  if (folder.native().find('%') != std::string::npos) return;  // Only the tracer knows its name.
  if (eaccess((folder / "").c_str(), W_OK | X_OK) != 0) throw refuse(std::strerror(errno));
}

/// Hidden, so that a report on the folder leaves it out.
fs::path place_aside(const fs::path& log) {
  return log.parent_path() / ("." + log.filename().native() + ".old");
}

bool set_aside(const std::string& log) {
  // As for the tracer, whoever holds the lock has the only right to move the file.
  const Descriptor earlier(open(log.c_str(), O_RDWR | O_CLOEXEC));
  if (flock(earlier.number(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) return false;
  if (rename(log.c_str(), place_aside(log).c_str()) == 0) return true;
  say(fmt::format("{} is an earlier run's log, and can't be moved away: {}", log, std::strerror(errno)));
  return false;
}

}  // namespace

RunLogs::RunLogs(const std::string& file) : file_(place_of(file)), started_ns_(monotonic_ns()) {
  require_place_for(file_);
  fs::path absolute = file_;
  if (absolute.is_relative()) absolute = with_percents_doubled(fs::current_path()) / absolute;
  // Started from a traced process, the command begins a run of its own only if the setting's text differs.
  const char* inherited = std::getenv("MEMLOG_FILE");
  if (inherited != nullptr && absolute.native() == inherited) {
    absolute = absolute.parent_path() / "." / absolute.filename();
  }
  setting_ = absolute;
}

std::string RunLogs::path_for(pid_t pid) const { return name_of(file_, pid).value_or(file_); }

void RunLogs::adopt(const std::string& path) {
  if (const std::optional<format::FileHeader> header = header_of(path))
    adopted_ = First{path, header->run_id};
}

bool RunLogs::is_per_process() const { return !adopted_ && !name_of(file_); }

std::vector<std::string> RunLogs::candidates() const { return paths_matching(pattern_for(file_)); }

std::optional<uint64_t> RunLogs::run_begun_in(const std::string& path, pid_t pid) const {
  const std::optional<format::FileHeader> header = header_of(path);
  if (header && adopted_) return header->run_id;
  if (!header || header->creator_pid != static_cast<uint32_t>(pid) ||
      header->start_monotonic_ns < started_ns_ || header->start_monotonic_ns > monotonic_ns()) {
    return std::nullopt;
  }
  // Launchers in other containers have commands of the same pid.
  format::Board board{};
  std::ifstream(path, std::ios::binary)
      .seekg(format::board_offset)
      .read(reinterpret_cast<char*>(&board), sizeof board);
  return board.creator_pid_namespace == pid_namespace_of() ? std::optional(header->run_id) : std::nullopt;
}

std::optional<RunLogs::First> RunLogs::find_first(pid_t pid) const {
  if (adopted_) return adopted_;
  for (const std::string& path : candidates()) {
    if (const std::optional<uint64_t> run_id = run_begun_in(path, pid)) return First{path, *run_id};
  }
  return std::nullopt;
}

std::optional<RunLogs::Found> RunLogs::find(pid_t pid) const {
  const std::optional<First> first = find_first(pid);
  if (!first) return std::nullopt;

  // The run is over, so the next one may replace its log before memlog-report has opened it. A descriptor,
  // which memlog-report inherits, goes on meaning this file.
  const int opened = open(first->path.c_str(), O_RDONLY);
  const std::string pinned = fmt::format("/proc/self/fd/{}", fcntl(opened, F_DUPFD, STDERR_FILENO + 1));
  close(opened);
  if (run_begun_in(pinned, pid) != first->run_id) return std::nullopt;

  Found found{.first = first->path, .to_read = {pinned}};
  const std::optional<std::string> name = name_of(file_);
  found.is_diverted = name && first->path != *name;
  for (const std::string& path : candidates()) {
    const std::optional<format::FileHeader> header = header_of(path);
    if (header && header->run_id == first->run_id && path != first->path) found.to_read.push_back(path);
  }
  return found;
}

void set_aside_earlier_log(const std::string& file, uint64_t started_ns) {
  const std::string place = place_of(file);
  std::vector<std::string> moved;
  for (const std::string& path : paths_matching(pattern_for(place))) {
    const std::optional<format::FileHeader> header = header_of(path);
    // A log that the user has given another name may match the pattern too.
    if (!header || path != name_of(place, header->creator_pid)) continue;
    if (header->start_monotonic_ns >= started_ns && header->start_monotonic_ns <= monotonic_ns()) continue;
    if (set_aside(path)) moved.push_back(path);
  }
  if (moved.empty()) return;
  say(fmt::format("{} was an earlier run's log; it is now {}{}", moved[0], place_aside(moved[0]).native(),
                  moved.size() > 1 ? fmt::format(", and likewise {} more", moved.size() - 1) : ""));
}

}  // namespace memlog::launcher
