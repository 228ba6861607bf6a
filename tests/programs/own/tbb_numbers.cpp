// A container whose memory comes from TBB's own allocator.
#include <tbb/concurrent_vector.h>

[[gnu::noinline]] void fill(tbb::concurrent_vector<long>& numbers) {
  for (long i = 0; i < (1 << 21); i++) numbers.push_back(i);
}

int main() {
  tbb::concurrent_vector<long> numbers;
  fill(numbers);
}
