#include "launcher/run_logs.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <glob.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "format/layout.h"
#include "launcher/failure.h"
#include "launcher/namespaces.h"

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

}  // namespace

RunLogs::RunLogs(const std::string& file) : file_(file), started_ns_(monotonic_ns()) {
  if (std::error_code error; fs::is_directory(file_, error)) file_ = fs::path(file_) / "memory.log";
  file_ = link_target(file_);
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

std::optional<RunLogs::Found> RunLogs::find(pid_t pid) const {
  const std::vector<std::string> paths = paths_matching(pattern_for(file_));
  const uint64_t now_ns = monotonic_ns();
  const auto is_first = [&](const std::optional<format::FileHeader>& header) {
    return header && header->creator_pid == static_cast<uint32_t>(pid) &&
           header->start_monotonic_ns >= started_ns_ && header->start_monotonic_ns <= now_ns;
  };
  const auto first = std::ranges::find_if(paths, is_first, header_of);
  if (first == paths.end()) return std::nullopt;

  // The run is over, so the next one may replace its log before memlog-report has opened it. A descriptor,
  // which memlog-report inherits, goes on meaning this file.
  const int opened = open(first->c_str(), O_RDONLY);
  const std::string pinned = fmt::format("/proc/self/fd/{}", fcntl(opened, F_DUPFD, STDERR_FILENO + 1));
  close(opened);
  const std::optional<format::FileHeader> first_header = header_of(pinned);
  if (!is_first(first_header)) return std::nullopt;

  Found found{.first = *first, .to_read = {pinned}};
  found.is_diverted = first->ends_with(fmt::format(".{}", pid)) && !file_.ends_with("%p");
  for (const std::string& path : paths) {
    const std::optional<format::FileHeader> header = header_of(path);
    if (header && header->run_id == first_header->run_id && !is_first(header)) found.to_read.push_back(path);
  }
  return found;
}

}  // namespace memlog::launcher
