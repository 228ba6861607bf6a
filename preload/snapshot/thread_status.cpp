#include "snapshot/thread_status.h"

#include <dirent.h>

#include "format/board.h"
#include "os/system_call.h"

namespace memlog::snapshot {
namespace {

template <size_t Size>
std::string_view read_entry(uint32_t entry, std::string_view file, char (&buffer)[Size]) {
  os::Text<63> path;
  path << "/proc/self/task/" << uint64_t{entry} << "/" << file;
  return os::read_start(path.c_str(), buffer);
}

std::string_view field(std::string_view status, std::string_view label) {
  const size_t at = status.find(label);
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + label.size());
  return {status.data(), std::min(status.find('\n'), status.size())};
}

uint64_t take_address(std::string_view& text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  return os::take_number(text, 16);
}

/// "running", or the number, six arguments, the stack pointer and the return address.
Sleep parse_sleep(std::string_view text) {
  Sleep sleep;
  if (text.empty() || text[0] < '0' || text[0] > '9') return sleep;
  sleep.call.number = static_cast<long>(os::take_number(text));
  for (long& argument : sleep.call.arguments) argument = static_cast<long>(take_address(text));
  sleep.sp = take_address(text);
  sleep.pc = take_address(text);
  return sleep;
}

}  // namespace

bool list_threads(os::OwnList<uint32_t>& entries) {
  const int folder = os::open("/proc/self/task", O_RDONLY | O_DIRECTORY);
  if (folder < 0) return false;
  entries.clear();
  alignas(dirent64) char buffer[4096];
  for (long size = 0; (size = os::call(SYS_getdents64, folder, buffer, sizeof buffer)) > 0;) {
    for (const char* at = buffer; at < buffer + size; at += reinterpret_cast<const dirent64*>(at)->d_reclen) {
      std::string_view name = at + offsetof(dirent64, d_name);
      if (const uint64_t entry = os::take_number(name); entry != 0) entries.add(static_cast<uint32_t>(entry));
    }
  }
  os::close(folder);
  return entries.size() != 0;
}

ThreadStatus status_of(uint32_t entry) {
  using State = ThreadStatus::State;
  char buffer[8192];
  const std::string_view text = read_entry(entry, "status", buffer);
  ThreadStatus status;
  const std::string_view state = field(text, "\nState:\t");
  if (state.empty() || state[0] == 'Z' || state[0] == 'X') return status;
  status.state = state[0] == 'R' ? State::running : state[0] == 'S' ? State::asleep : State::stuck;
  status.name << field(text, "Name:\t");
  status.tid = entry;
  for (std::string_view tids = field(text, "\nNSpid:\t"); !tids.empty();)
    status.tid = static_cast<uint32_t>(os::take_number(tids));
  std::string_view pending = field(text, "\nSigPnd:\t");
  std::string_view blocked = field(text, "\nSigBlk:\t");
  status.takes_signal = !blocked.empty() && ((os::take_number(pending, 16) | os::take_number(blocked, 16)) &
                                             os::mask_of(format::snapshot_signal)) == 0;
  return status;
}

Sleep sleep_of(uint32_t entry) {
  char buffer[256];
  return parse_sleep(read_entry(entry, "syscall", buffer));
}

bool are_sleeps_readable() {
  char buffer[256];
  return parse_sleep(os::read_start("/proc/thread-self/syscall", buffer)).call.number == SYS_pread64;
}

}  // namespace memlog::snapshot
