#include "os/text.h"

#include <sys/resource.h>
#include <unistd.h>

#include "os/system_call.h"

namespace memlog::os {
namespace {

struct stat first_stderr;

/// Writes without the SIGPIPE or SIGXFSZ that a closed pipe or a size limit would raise.
void write_to_stderr(std::string_view line) {
  const SignalsBlocked blocked;
  uint64_t pending = 0;
  call(SYS_rt_sigpending, &pending, sizeof pending);
  const long result = call(SYS_write, STDERR_FILENO, line.data(), line.size());
  if (result != -EPIPE && result != -EFBIG) return;
  const uint64_t raised = mask_of(result == -EPIPE ? SIGPIPE : SIGXFSZ) & ~pending;
  const timespec no_wait{};
  call(SYS_rt_sigtimedwait, &raised, nullptr, &no_wait, sizeof raised);
}

}  // namespace

std::string_view bounded(const char* text, size_t limit) {
  if (text == nullptr) return "";
  size_t size = 0;
  while (size < limit && text[size] != '\0') ++size;
  while (size > 0 && (text[size] & 0xc0) == 0x80) --size;
  return {text, size};
}

uint64_t take_number(std::string_view& text, unsigned base) {
  uint64_t number = 0;
  while (!text.empty()) {
    const char c = text.front();
    text.remove_prefix(1);
    const auto digit = static_cast<unsigned>(c >= 'a' ? c - 'a' + 10 : c - '0');
    if (digit >= base) break;
    number = number * base + digit;
  }
  return number;
}

std::string_view file_name_of(std::string_view path) {
  path.remove_prefix(path.rfind('/') + 1);
  return path;
}

std::string_view error_text(long result) {
  const char* text = strerrordesc_np(static_cast<int>(-result));
  return text != nullptr ? text : "unknown error";
}

void remember_stderr() { stat(STDERR_FILENO, first_stderr); }

void say(std::initializer_list<std::string_view> parts) {
  struct stat now {};
  if (!stat(STDERR_FILENO, now) || now.st_ino != first_stderr.st_ino || now.st_dev != first_stderr.st_dev)
    return;
  Text<511> line;
  line << "memlog: ";
  for (const std::string_view part : parts) {
    // A long path or value keeps its end, and leaves room for the rest of the sentence.
    constexpr size_t longest = 200;
    if (part.size() > longest) line << "...";
    line << (part.size() > longest ? std::string_view(part.end() - longest, longest) : part);
  }
  if (line.is_full()) line.resize(line.capacity - 1);
  for (char* c = line.data(); *c != '\0'; ++c) {
    if (static_cast<unsigned char>(*c) < ' ' || *c == '\x7f') *c = '?';
  }
  write_to_stderr((line << "\n").view());
}

}  // namespace memlog::os
