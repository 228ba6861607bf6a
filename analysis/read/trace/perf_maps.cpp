#include "read/trace/perf_maps.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <utility>

#include "format/record_coding.h"
#include "format/scripts.h"

namespace memlog {

Descriptor open_perf_map(const Descriptor& tmp, uint32_t pid, std::pair<uint64_t, uint64_t> written_ns) {
  constexpr uint64_t clock_tick_ns = 20'000'000;  // A file's time comes from a coarse clock.
  const std::string path = (tmp.is_open() ? "perf-" : "/tmp/perf-") + std::to_string(pid) + ".map";
  // Anyone may have put a link or a pipe there.
  Descriptor file(openat(tmp.number(), path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK));
  struct stat status {};
  if (!file.is_open() || fstat(file.number(), &status) != 0 || !S_ISREG(status.st_mode)) return Descriptor();
  const uint64_t modified_ns = static_cast<uint64_t>(status.st_mtim.tv_sec) * 1'000'000'000 +
                               static_cast<uint64_t>(status.st_mtim.tv_nsec);
  if (modified_ns + clock_tick_ns < written_ns.first || modified_ns > written_ns.second) return Descriptor();
  return file;
}

const std::string* PerfMaps::name_at(uint32_t serial, const ProcessInfo& process, uint64_t address,
                                     uint64_t then_bytes) {
  const auto [answer, is_new] = answers_.try_emplace({serial, address, then_bytes});
  if (!is_new) return answer->second;
  if (std::exchange(looks_read_, index_.look_count()) != index_.look_count()) read_copies();
  const auto copy = copies_.find(serial);
  if (copy != copies_.end() && copy->second.size_bytes() >= then_bytes)
    return answer->second = copy->second.name_at(address, then_bytes);
  const auto [original, is_unread] = originals_.try_emplace(serial);
  if (is_unread || index_.is_live()) read_original(process, original->second);
  return answer->second = original->second.name_at(address, then_bytes);
}

/// The launcher's stream has only general records.
void PerfMaps::read_copies() {
  Chunk chunk;
  for (size_t number = 0; number < index_.streams().size(); ++number) {
    const StreamChunks& stream = index_.streams()[number];
    if (stream.process != format::watcher_process || stream.chunks.empty()) continue;
    for (size_t i = std::exchange(chunks_read_[number], stream.chunks.size() - 1); i < stream.chunks.size();
         ++i) {
      chunk.load(log_, stream.chunks[i]);
      if (chunk.has_broken_seal()) continue;
      for (const uint8_t* at = chunk.begin(); at != nullptr && at < chunk.end() && *at != 0;) {
        const RecordBody body = body_of(at, chunk.end());
        format::PerfMapPart part{};
        if (*at == format::PerfMapPart::kind && body.end != nullptr && get_body(body.begin, body.end, part)) {
          PerfMap& map = copies_[static_cast<uint32_t>(part.process)];
          if (part.offset == map.size_bytes()) map.append(part.text);
        }
        at = body.end;
      }
    }
  }
}

/// A process that was attached to lived before and after the run.
void PerfMaps::read_original(const ProcessInfo& process, PerfMap& map) const {
  constexpr uint64_t last_words_ns = 5'000'000'000;
  const uint64_t start_ns = index_.header().start_realtime_ns;
  const uint64_t end_ns =
      process.attached || index_.is_live() ? UINT64_MAX : start_ns + index_.last_time_ns() + last_words_ns;
  const Descriptor file = open_perf_map(Descriptor(), process.pid, {process.attached ? 0 : start_ns, end_ns});
  if (!file.is_open()) return;
  std::string buffer(1 << 16, '\0');
  for (ssize_t size = 0;
       (size = pread(file.number(), buffer.data(), buffer.size(), static_cast<off_t>(map.size_bytes()))) > 0;)
    map.append({buffer.data(), static_cast<size_t>(size)});
}

}  // namespace memlog
