// iconv and backtrace load and unload libraries inside libc, where no wrapper of dlclose sees it.
// build:
// expect: allocs=120 frees=120 exit=0
#include <execinfo.h>
#include <iconv.h>
#include <locale.h>

#include "../marker.h"

int main(void) {
  static const char* const charsets[] = {"UTF-16", "UTF-32", "UTF-7", "KOI8-R", "EUC-JP", "CP1252"};
  setlocale(LC_ALL, "C.UTF-8");
  for (int i = 0; i < 120; i++) {
    void* frames[8];
    iconv_t converter = iconv_open(charsets[i % 6], "UTF-8");
    CHECK(converter != (iconv_t)-1 && iconv_close(converter) == 0);
    free(backtrace_symbols(frames, backtrace(frames, 8)));
    churn(1);
  }
  return 0;
}
