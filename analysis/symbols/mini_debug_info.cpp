#include "symbols/mini_debug_info.h"

#include <fmt/format.h>
#include <lzma.h>

namespace memlog {
namespace {

constexpr size_t most_bytes = size_t{256} << 20;

std::string decompressed(std::string_view packed, std::string& problem) {
  constexpr size_t step_bytes = size_t{64} << 10;
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> owner(&stream, lzma_end);
  lzma_ret result = lzma_stream_decoder(&stream, most_bytes, LZMA_CONCATENATED);
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::string bytes;
  while (result == LZMA_OK && stream.total_out + step_bytes <= most_bytes) {
    bytes.resize(stream.total_out + step_bytes);
    stream.next_out = reinterpret_cast<uint8_t*>(&bytes[stream.total_out]);
    stream.avail_out = step_bytes;
    result = lzma_code(&stream, LZMA_FINISH);
  }
  if (result == LZMA_OK || result == LZMA_MEMLIMIT_ERROR) {
    problem = fmt::format("larger than the limit of {} MiB", most_bytes >> 20);
  } else if (result != LZMA_STREAM_END) {
    problem = "damaged, or not xz";
  }
  bytes.resize(stream.total_out);
  return bytes;
}

}  // namespace

std::unique_ptr<ElfFile> mini_debug_info_of(const ElfFile& binary, std::string& problem) {
  const std::string_view packed = binary.section(".gnu_debugdata");
  if (packed.empty()) return nullptr;
  std::string bytes = decompressed(packed, problem);
  if (!problem.empty()) return nullptr;
  std::unique_ptr<ElfFile> file = ElfFile::from_bytes(std::move(bytes), binary.path());
  if (!file) {
    problem = "not an ELF file";
  } else if (!file->build_id().empty() && !binary.build_id().empty() &&
             file->build_id() != binary.build_id()) {
    problem = "from another build";
  }
  return problem.empty() ? std::move(file) : nullptr;
}

}  // namespace memlog
