#include "read/log_files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/text_decoder.h"
#include "memlog/analysis/error.h"
#include "read/nit_source.h"
#include "read/packed/packed_source.h"
#include "read/spool.h"
#include "read/trace/trace_source.h"
#include "text/quantities.h"

namespace memlog {
namespace {

namespace fs = std::filesystem;

constexpr size_t most_open_files = 64;

using Opener = std::unique_ptr<Source> (*)(InputFile);

std::unique_ptr<Source> open_text_log(InputFile file) { return open_nit_log(as_plain_text(std::move(file))); }

/// Null for a foreign file. One that the user named gets the benefit of the doubt.
Opener opener_for(std::string_view start, bool was_named) {
  if (is_trace_log(start)) return open_trace_log;
  if (is_packed_log(start)) return open_packed_log;
  const NitLikeness likeness = nit_likeness(decoded_text(start));
  return likeness >= (was_named ? NitLikeness::some_lines : NitLikeness::most_lines) ? open_text_log
                                                                                     : nullptr;
}

[[noreturn]] void refuse(const fs::path& path, std::string_view start) {
  if (start.size() < sniffed_bytes && text::trimmed(decoded_text(start)).empty()) {
    fail_on(path, "the file is empty");
  }
  std::string cause = "not a memlog log or a Nit text log";
  const auto starts_with = [&](std::string_view magic) { return start.starts_with(magic); };
  if (starts_with("\x7f"
                  "ELF"))
    cause += "; it is a program: trace it first, with `memlog PROGRAM`";
  if (starts_with("\x1f\x8b") || starts_with("\x28\xb5\x2f\xfd") ||
      starts_with("\xfd"
                  "7zXZ")) {
    cause += "; it is compressed: if it holds a log, unpack it first";
  }
  fail_on(path, cause);
}

/// Sorted, so that a report doesn't depend on the file system's order.
std::vector<fs::path> entries_of(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> entries;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    entries.push_back(entry->path());
  }
  std::ranges::sort(entries);
  return entries;
}

FileIdentity identity_in(const struct stat& status) { return {status.st_dev, status.st_ino}; }

bool has_pid_suffix(const fs::path& path) {
  const std::string suffix = path.extension();
  return suffix.size() > 1 && suffix.find_first_not_of("0123456789", 1) == std::string::npos;
}

/// Whether `path` is the log of another run that was going on when or after `log`'s began.
bool is_simultaneous_run(const Source& log, const fs::path& path) {
  try {
    InputFile file(path);
    if (!is_trace_log(file.text_at(0, sniffed_bytes))) return false;
    const auto other = open_trace_log(std::move(file));
    return other->origin().run_id != log.origin().run_id &&
           other->origin().start_realtime_ns + other->last_time_ns() >= log.origin().start_realtime_ns;
  } catch (const Error&) {
    return false;  // Nobody asked for this file, so its faults are no reason to stop.
  }
}

}  // namespace

LogFiles::LogFiles(const std::vector<fs::path>& paths) {
  if (paths.empty()) throw Error("no log was given");
  for (const fs::path& path : paths) add_path(path);
  warn_of_copies();
  warn_of_simultaneous_runs();
}

void LogFiles::add_path(const fs::path& path) {
  const fs::path real_path = path == "-" ? "/dev/stdin" : path;
  struct stat status {};
  if (stat(real_path.c_str(), &status) != 0) fail_on_errno(path);
  if (opened_.contains(identity_in(status))) return;
  if (S_ISDIR(status.st_mode)) {
    if (!add_folder(path)) fail_on(path, "the folder holds no memlog log and no Nit text log");
    folders_.push_back(path);
  } else if (S_ISREG(status.st_mode)) {
    add_file(InputFile(real_path), true);
  } else if (S_ISFIFO(status.st_mode) || (S_ISSOCK(status.st_mode) && real_path == "/dev/stdin")) {
    const auto refuse_foreign = [&](std::string_view start) {
      if (opener_for(start, true) == nullptr) refuse(real_path, start);
    };
    add_file(spool_pipe(real_path, refuse_foreign), true);
  } else {
    fail_on(path, S_ISSOCK(status.st_mode) ? "it is a socket, not a log" : "it is a device, not a log");
  }
  opened_.insert(identity_in(status));
}

bool LogFiles::add_folder(const fs::path& folder) {
  std::error_code error;
  const std::vector<fs::path> entries = entries_of(folder, error);
  if (error) fail_on(folder, error.message());
  bool holds_logs = false;
  for (const fs::path& path : entries) {
    struct stat status {};
    // Hidden files include the temporary names under which logs and reports are made.
    if (path.filename().native().starts_with('.')) continue;
    if (stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) continue;
    // A file that can't be opened is an error: logs are private to their owners, so it may well be one.
    if (opened_.contains(identity_in(status)) || add_file(InputFile(path), false)) {
      opened_.insert(identity_in(status));
      holds_logs = true;
    }
  }
  return holds_logs;
}

bool LogFiles::add_file(InputFile file, bool was_named) {
  const std::string start = file.text_at(0, sniffed_bytes);
  const Opener opener = opener_for(start, was_named);
  if (opener == nullptr && was_named) refuse(file.path(), start);
  if (opener == nullptr) return false;
  if (sources_.size() >= most_open_files) file.release_descriptor();
  sources_.push_back(opener(std::move(file)));
  return true;
}

void LogFiles::look_for_new_logs() {
  for (const fs::path& folder : folders_) add_folder(folder);
}

void LogFiles::warn_of_copies() {
  std::map<std::pair<uint64_t, uint32_t>, const Source*> first_of;
  for (const auto& source : sources_) {
    const Origin origin = source->origin();
    if (origin.start_realtime_ns == 0) continue;
    const auto [first, is_new] = first_of.try_emplace({origin.run_id, origin.creator_pid}, source.get());
    if (is_new) continue;
    warnings_.push_back(fmt::format("{} and {} record the same run, so it is counted twice",
                                    first->second->file().path().string(), source->file().path().string()));
  }
}

void LogFiles::warn_of_simultaneous_runs() {
  std::map<fs::path, std::map<fs::path, const Source*>> logs_by_folder;
  for (const auto& source : sources_) {
    const fs::path& path = source->file().path();
    if (source->origin().start_realtime_ns != 0)
      logs_by_folder[path.parent_path()][path.filename()] = &*source;
  }
  for (const auto& [folder, logs] : logs_by_folder) {
    std::error_code ignored;
    for (const fs::path& path : entries_of(folder.empty() ? "." : folder, ignored)) {
      auto log = logs.find(path.stem());
      if (log == logs.end() && has_pid_suffix(path.stem())) log = logs.find(path.stem().stem());
      struct stat status {};
      if (log == logs.end() || !has_pid_suffix(path) || stat(path.c_str(), &status) != 0) continue;
      if (!S_ISREG(status.st_mode) || opened_.contains(identity_in(status))) continue;
      if (!is_simultaneous_run(*log->second, path)) continue;
      warnings_.push_back(
          fmt::format("another run found {} in use and wrote to {}, which is not in this report",
                      log->second->file().path().string(), (folder / path.filename()).string()));
    }
  }
}

}  // namespace memlog
