// The first thread ends by pthread_exit. Another goes on, after every descriptor was closed.
// build: -pthread
// expect: allocs=50001 frees=50001 exit=0
#include <pthread.h>
#include <unistd.h>

#include "../marker.h"

static pthread_t first;

static void* work(void* block) {
  CHECK(pthread_join(first, NULL) == 0);
  closefrom(3);
  churn(50000);
  free(block);
  return NULL;
}

int main(void) {
  pthread_t second;
  first = pthread_self();
  CHECK(pthread_create(&second, NULL, work, malloc(MARKER)) == 0);
  pthread_exit(NULL);
}
