#include "launcher/watch/perf_map_copy.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>

#include "format/scripts.h"
#include "read/trace/perf_maps.h"

namespace memlog::launcher {

Descriptor open_own_tmp(pid_t pid_in_proc) {
  return Descriptor(open(("/proc/" + std::to_string(pid_in_proc) + "/root/tmp").c_str(),
                         O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

void copy_perf_map(const Descriptor& own_tmp, pid_t pid, uint32_t serial, uint64_t written_since_ns,
                   LogStream& stream) {
  const Descriptor file = open_perf_map(own_tmp, static_cast<uint32_t>(pid), {written_since_ns, UINT64_MAX});
  // With what goes around it, a part fills one of the launcher's chunks.
  std::array<char, format::block_bytes - 256> part{};
  ssize_t size = 0;
  for (uint64_t offset = 0; file.is_open() && (size = read(file.number(), part.data(), part.size())) > 0;
       offset += static_cast<uint64_t>(size))
    stream.write(format::PerfMapPart{serial, offset, {part.data(), static_cast<size_t>(size)}});
}

}  // namespace memlog::launcher
