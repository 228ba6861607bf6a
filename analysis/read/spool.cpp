#include "read/spool.h"

#include <fcntl.h>
#include <iconv.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace memlog {
namespace {

constexpr size_t step_bytes = size_t{64} << 10;

/// The encoding's name, or null if the text isn't marked as UTF-16.
const char* utf16_kind(std::string_view start) {
  if (start.starts_with("\xff\xfe")) return "UTF-16LE";
  return start.starts_with("\xfe\xff") ? "UTF-16BE" : nullptr;
}

/// Converts up to the first incomplete or invalid character, and removes that much from `text`.
std::string take_utf16(std::string& text, const char* encoding) {
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(converter) == -1) return {};
  std::string converted(2 * text.size(), '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  text.erase(0, text.size() - in_left);
  converted.resize(converted.size() - out_left);
  return converted;
}

/// Waits for `size_bytes` bytes or the end.
std::string read_some(const std::filesystem::path& path, int pipe, size_t size_bytes) {
  std::string bytes(size_bytes, '\0');
  size_t done = 0;
  while (done < size_bytes) {
    const ssize_t count = read(pipe, bytes.data() + done, size_bytes - done);
    if (count == 0) break;
    if (count > 0) {
      done += static_cast<size_t>(count);
    } else if (pollfd readable{pipe, POLLIN, 0}; errno == EAGAIN) {
      poll(&readable, 1, -1);
    } else if (errno != EINTR) {
      fail_on_errno(path);
    }
  }
  bytes.resize(done);
  return bytes;
}

}  // namespace

InputFile spool_pipe(const std::filesystem::path& path,
                     const std::function<void(std::string_view)>& check_start) {
  // A blocking open would wait for ever on a FIFO that nobody writes to.
  const Descriptor pipe(path == "/dev/stdin" ? dup(STDIN_FILENO)
                                             : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!pipe.is_open()) fail_on_errno(path);
  constexpr int wait_for_writer_ms = 1000;
  pollfd readable{pipe.number(), POLLIN, 0};
  poll(&readable, 1, wait_for_writer_ms);

  std::string bytes = read_some(path, pipe.number(), sniffed_bytes);
  if (bytes.empty()) fail_on(path, "it is a pipe (FIFO), and is empty: nothing wrote a log to it");
  check_start(bytes);
  InputFile spool = InputFile::spool_for(path);
  for (; !bytes.empty(); bytes = read_some(path, pipe.number(), step_bytes)) spool.append(bytes);
  return spool;
}

std::string plain_text_of(std::string_view start) {
  std::string text(start);
  if (const char* encoding = utf16_kind(start)) text = take_utf16(text, encoding);
  return text.starts_with("\xef\xbb\xbf") ? text.substr(3) : text;
}

InputFile as_plain_text(InputFile file) {
  const std::string start = file.text_at(0, sniffed_bytes);
  const char* encoding = utf16_kind(start);
  const std::string first_lines = plain_text_of(start);
  const bool has_bare_returns =
      first_lines.find('\n') == std::string::npos && first_lines.find('\r') != std::string::npos;
  if (encoding == nullptr && !has_bare_returns) return file;

  InputFile spool = InputFile::spool_for(file.path());
  std::string unconverted;
  for (uint64_t offset = 0;; offset += step_bytes) {
    std::string text = file.text_at(offset, step_bytes);
    if (text.empty()) return spool;
    if (encoding != nullptr) text = take_utf16(unconverted += text, encoding);
    if (unconverted.size() >= 4) fail_on(file.path(), "it starts as UTF-16 text, but is not valid UTF-16");
    if (has_bare_returns) std::ranges::replace(text, '\r', '\n');
    spool.append(text);
  }
}

}  // namespace memlog
