// The tracer's logs. The input gives each chunk's fields and records, and this adds the padding and the
// checksums, which no fuzzer would guess. Only then is the file damaged and cut.
#include <algorithm>

#include "format/layout.h"
#include "fuzz/read_and_report.h"

namespace {

using namespace memlog::format;

/// Mostly small, so that serials meet.
uint64_t any_number(FuzzedDataProvider& input) {
  const auto small = input.ConsumeIntegral<uint8_t>();
  return small == UINT8_MAX ? input.ConsumeIntegral<uint64_t>() : small;
}

template <class Header>
void append_block(std::string& log, Header header, std::string_view records) {
  header.checksum = header.expected_checksum();
  log.append(reinterpret_cast<const char*>(&header), sizeof header).append(records);
  log.resize((log.size() + block_bytes - 1) / block_bytes * block_bytes);
}

FileHeader any_file_header(FuzzedDataProvider& input) {
  FileHeader header{};
  std::ranges::copy(banner, header.banner);
  header.version = version;
  header.follows_children = 1;
  if (!input.ConsumeBool()) return header;
  for (uint64_t* field : {&header.interval_ns, &header.sample_bytes, &header.claimed_bytes})
    *field = any_number(input);
  for (uint32_t* field : {&header.page_bytes, &header.losses, &header.process_count, &header.stream_count}) {
    *field = static_cast<uint32_t>(any_number(input));
  }
  return header;
}

void append_any_chunk(std::string& log, FuzzedDataProvider& input) {
  const auto bits = input.ConsumeIntegral<uint8_t>();
  ChunkHeader header{};
  header.magic = chunk_magic;
  header.process = bits & 1U;
  header.thread = header.stream = bits >> 1 & 3U;
  header.sequence = bits >> 3 & 3U;
  header.continued = bits >> 5 & 1U;
  if ((bits & 0x40) != 0) {
    header.stamp = any_number(input);
    header.time_ns = any_number(input);
  }
  const std::string records = input.ConsumeRandomLengthString(2 * block_bytes);
  header.size_bytes =
      static_cast<uint32_t>((sizeof header + records.size() - 1) / block_bytes + 1) * block_bytes;
  if ((bits & 0x80) != 0) {
    header.seal = {static_cast<uint32_t>(records.size()), checksum_of(records.data(), records.size())};
  }
  append_block(log, header, records);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  constexpr int most_chunks = 16;
  FuzzedDataProvider input(data, size);
  const memlog::Query query = memlog::test::any_query(input);
  const auto harm = input.ConsumeIntegral<uint8_t>();
  const uint16_t place = harm >= 0xe0 ? input.ConsumeIntegral<uint16_t>() : 0;

  std::string log;
  append_block(log, any_file_header(input), {});
  for (int i = 0; i < most_chunks && input.remaining_bytes() > 0; ++i) append_any_chunk(log, input);
  if (harm >= 0xf0) {
    log.resize(place % log.size());
  } else if (harm >= 0xe0) {
    log[place % log.size()] ^= static_cast<char>(harm);
  }
  memlog::test::read_and_report(log, query);
  return 0;
}
