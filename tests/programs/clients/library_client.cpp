// A user's program that reads a log through the installed analysis library.
#include <memlog/analysis.h>

#include <cstdio>

int main() {
  memlog::Analysis analysis({"memory.log"});
  for (const memlog::Row& row : analysis.report().rows) {
    std::printf("%s %llu\n", row.name.c_str(), static_cast<unsigned long long>(row.usage.peak_bytes));
  }
}
