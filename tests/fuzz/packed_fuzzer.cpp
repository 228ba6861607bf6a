// Packed logs. The input is what lies under the compression and the checksums: either all of it, or the
// columns of one block, after a preface that is known to be good.
#include <sstream>

#include "fuzz/read_and_report.h"
#include "read/packed/block.h"
#include "read/packed/preface.h"

namespace {

using namespace memlog;

std::string good_preface() {
  Catalog catalog;
  catalog.embedded.problems[ModuleId::none] = {};
  const LocationId location = catalog.locations.add({});
  catalog.embedded.locations[location].symbols = {{"f", "f()", "f.c"}};
  catalog.sites.add({catalog.stacks.add({location, StackId::empty}), NameId::none});
  catalog.sites.add({StackId::empty, catalog.names.add("tag")});
  for (int i = 0; i < 2; ++i) catalog.processes.add({});
  for (const uint32_t process : {0U, 0U, 1U}) catalog.threads.add({ProcessId{process}, process, "thread"});
  return packed::encode_preface({}, catalog, catalog.embedded);
}

std::string any_block(FuzzedDataProvider& input) {
  packed::Columns<std::string> columns;
  std::string sizes;
  std::string bytes;
  columns.for_each([&](std::string& column) {
    column = input.ConsumeRandomLengthString();
    packed::append_varint(sizes, column.size());
    bytes += column;
  });
  return sizes + bytes + std::string(sizes.size(), '\0');
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const std::string preface = good_preface();
  FuzzedDataProvider input(data, size);
  const Query query = test::any_query(input);
  const auto mode = input.ConsumeIntegral<uint8_t>();
  const std::string plain =
      mode % 2 == 0 ? preface + any_block(input) : input.ConsumeRemainingBytesAsString();

  std::string piece(ZSTD_compressBound(plain.size()), '\0');
  piece.resize(ZSTD_compress(piece.data(), piece.size(), plain.data(), plain.size(), 1));
  std::ostringstream log;
  packed::write_start(log, {});
  packed::write_piece(log, mode == UINT8_MAX ? plain : piece);
  test::read_and_report(log.str(), query);
  return 0;
}
