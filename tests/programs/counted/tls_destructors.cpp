// Allocation in thread_local destructors and in every round of pthread key
// destructors, after a tracer's own per-thread state may be gone.
// build: -pthread
// expect: allocs=1200 frees=1200 exit=0
#include <pthread.h>
#include <cstdlib>
#include <thread>

constexpr std::size_t marker = 7777;
static pthread_key_t key;
static thread_local int rounds;

struct holder {
  void* block = std::malloc(marker);
  ~holder() {
    std::free(block);
    std::free(std::malloc(marker));
  }
};

// glibc runs key destructors for at most four rounds.
static void destroy(void* block) {
  std::free(block);
  if (++rounds < 4) pthread_setspecific(key, std::malloc(marker));
}

static void work() {
  thread_local holder local;
  pthread_setspecific(key, std::malloc(marker));
}

int main() {
  pthread_key_create(&key, destroy);
  for (int i = 0; i < 200; i++) std::thread(work).join();
  return 0;
}
