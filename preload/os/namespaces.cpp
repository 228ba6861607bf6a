#include "os/namespaces.h"

#include <algorithm>
#include <utility>

#include "os/own_status.h"
#include "os/system_call.h"
#include "os/text.h"

namespace memlog::os {
namespace {

void skip_blanks(std::string_view& text) {
  text.remove_prefix(std::min(text.find_first_not_of(" \t"), text.size()));
}

/// The first number in a link's target, or 0.
uint32_t number_in_link(const char* path) {
  char buffer[32];
  const long size = call(SYS_readlinkat, AT_FDCWD, path, buffer, sizeof buffer);
  std::string_view target(buffer, size > 0 ? static_cast<size_t>(size) : 0);
  target.remove_prefix(target.find('[') + 1);
  return static_cast<uint32_t>(take_number(target));
}

/// A process in a new pid namespace sees its parent's /proc until it mounts its own.
bool proc_shows_our_pids() { return number_in_link("/proc/self") == process_id(); }

}  // namespace

uint32_t pid_namespace() { return number_in_link("/proc/self/ns/pid"); }

uint32_t outer_process_id() {
  const StatusValue line = own_status("NStgid");
  uint64_t outer = 0;
  uint64_t own = 0;
  for (std::string_view pids = line.view(); !pids.empty();) outer = std::exchange(own, take_number(pids));
  return static_cast<uint32_t>(outer);
}

bool has_ended(uint32_t pid) {
  if (call(SYS_tgkill, pid, pid, 0) == -ESRCH) return true;  // Signal 0 sends nothing.
  Text<31> path;
  path << "/proc/" << pid << "/stat";
  char buffer[320];
  std::string_view fields = read_start(path.c_str(), buffer);
  fields.remove_prefix(fields.rfind(')') + 1);
  if (!fields.starts_with(" Z")) return false;
  // A first thread that has left before the others is a zombie too.
  constexpr int blanks_before_thread_count = 18;
  for (int i = 0; i < blanks_before_thread_count; ++i) fields.remove_prefix(fields.find(' ') + 1);
  return take_number(fields) <= 1 && proc_shows_our_pids();
}

std::optional<int64_t> clock_offset_ns() {
  char buffer[64];
  std::string_view text = read_start("/proc/self/timens_offsets", buffer);
  // A kernel that has no time namespaces has no such file.
  if (text.empty()) return pid_namespace() != 0 ? std::optional<int64_t>(0) : std::nullopt;
  text.remove_prefix(text.find(' ') + 1);
  skip_blanks(text);
  const bool is_behind = text.starts_with('-');
  if (is_behind) text.remove_prefix(1);
  const auto seconds = static_cast<int64_t>(take_number(text));
  skip_blanks(text);
  return (is_behind ? -seconds : seconds) * 1'000'000'000 + static_cast<int64_t>(take_number(text));
}

}  // namespace memlog::os
