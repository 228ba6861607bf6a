#include "read/spool.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "base/text_decoder.h"

namespace memlog {
namespace {

constexpr size_t step_bytes = size_t{64} << 10;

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

InputFile as_plain_text(InputFile file) {
  const std::string start = file.text_at(0, sniffed_bytes);
  TextDecoder decoder(start);
  const std::string first_lines = decoded_text(start);
  const bool has_bare_returns =
      first_lines.find('\n') == std::string::npos && first_lines.find('\r') != std::string::npos;
  if (!decoder.converts() && !has_bare_returns) return file;

  InputFile spool = InputFile::spool_for(file.path());
  for (uint64_t offset = 0;; offset += step_bytes) {
    const std::string bytes = file.text_at(offset, step_bytes);
    if (bytes.empty()) return spool;
    std::string text = decoder.decode(bytes);
    if (has_bare_returns) std::ranges::replace(text, '\r', '\n');
    spool.append(text);
  }
}

}  // namespace memlog
