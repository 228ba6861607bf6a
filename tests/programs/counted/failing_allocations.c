// Failed calls set errno, count as nothing and leave the old block alive;
// realloc to 0 frees; free keeps errno. Exits 2 if main starts with errno set.
// build:
// expect: allocs=3000 frees=2000 exit=0
#define _GNU_SOURCE
#include <assert.h>
#include <errno.h>
#include <malloc.h>
#include <stdint.h>
#include <stdlib.h>

enum { MARKER = 7777, ROUNDS = 1000 };
static volatile size_t huge = SIZE_MAX / 2;
// Times two, this wraps to a small size; times three, to exactly MARKER.
static volatile size_t wraps_doubled = SIZE_MAX / 2 + 100;
static volatile size_t wraps_tripled = MARKER * 0xaaaaaaaaaaaaaaabu;

#define OUT_OF_MEMORY(call) (errno = 0, (call) == NULL && errno == ENOMEM)

int main(void) {
  int errno_at_start = errno;
  for (int i = 0; i < ROUNDS; i++) {
    assert(OUT_OF_MEMORY(malloc(huge)));
    assert(OUT_OF_MEMORY(calloc(wraps_doubled, 2)));
    assert(OUT_OF_MEMORY(calloc(wraps_tripled, 3)));
    assert(OUT_OF_MEMORY(memalign(64, huge)));

    // This block is never freed: a failed resize must not look like a free.
    char* volatile kept = malloc(MARKER);
    kept[0] = 'k';
    assert(OUT_OF_MEMORY(realloc(kept, huge)));
    assert(OUT_OF_MEMORY(reallocarray(kept, wraps_tripled, 3)));
    void* result = kept;
    assert(posix_memalign(&result, 3, MARKER) == EINVAL);
    assert(result == kept && kept[0] == 'k');

    assert(realloc(malloc(MARKER), 0) == NULL);

    void* block = malloc(MARKER);
    errno = EDOM;
    free(block);
    free(NULL);
    assert(errno == EDOM);
  }
  return errno_at_start == 0 ? 0 : 2;
}
