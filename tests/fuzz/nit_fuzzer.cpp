// Any bytes as a file, which soon become Nit's text.
#include "fuzz/read_and_report.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  FuzzedDataProvider input(data, size);
  const memlog::Query query = memlog::test::any_query(input);
  memlog::test::read_and_report(input.ConsumeRemainingBytesAsString(), query);
  return 0;
}
