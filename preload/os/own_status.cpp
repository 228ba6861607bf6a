#include "os/own_status.h"

#include "os/system_call.h"

namespace memlog::os {

// The file is read in pieces: stacks may be small, and its list of groups has no limit.
StatusValue own_status(std::string_view name) {
  const SignalsBlocked blocked;
  StatusValue line;
  // /proc/self is the first thread's, which shows no memory once that thread has left.
  const int descriptor = open("/proc/thread-self/status", O_RDONLY);
  if (descriptor < 0) return line;
  bool is_wanted = false;
  bool is_done = false;
  char piece[256];
  for (long offset = 0, size = 0;
       !is_done && (size = call(SYS_pread64, descriptor, piece, sizeof piece, offset)) > 0; offset += size) {
    for (const char& c : std::string_view(piece, static_cast<size_t>(size))) {
      is_done = is_wanted && c == '\n';
      if (is_done) break;
      if (c == '\n' || (c == ':' && line.view() == name)) {
        is_wanted = c == ':';
        line.clear();
      } else if (!line.view().empty() || (c != ' ' && c != '\t')) {
        line << std::string_view(&c, 1);
      }
    }
  }
  close(descriptor);
  if (!is_done) line.clear();
  return line;
}

}  // namespace memlog::os
