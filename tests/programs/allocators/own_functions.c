// As a plugin, an allocator with its own strdup family and C23's frees. With -DLAYERED they are built on its
// malloc and free instead. As a program, it calls them in each way that a reference can be bound.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <string.h>

#include "../marker.h"

#ifdef PLUGIN

static _Alignas(64) char arena[1 << 26];
static size_t used;

static void* take(size_t size) {
  return arena + __atomic_fetch_add(&used, (size + 64) & -64, __ATOMIC_RELAXED);
}

void* malloc(size_t size) { return take(size); }
void* calloc(size_t count, size_t size) { return take(count * size); }
void* aligned_alloc(size_t alignment, size_t size) { return alignment <= 64 ? take(size) : NULL; }
void* realloc(void* old, size_t size) { return old ? memmove(take(size), old, size) : take(size); }
void free(void* block) { (void)block; }

#ifdef LAYERED
#define TAKE malloc
#define GIVE free
#else
#define TAKE take
#define GIVE (void)
#endif

char* strdup(const char* text) { return strcpy(TAKE(strlen(text) + 1), text); }
char* strndup(const char* text, size_t most) { return memcpy(TAKE(most + 1), text, most); }
char* realpath(const char* path, char* buffer) {
  return strcpy(buffer ? buffer : TAKE(strlen(path) + 1), path);
}
void free_sized(void* block, size_t size) { (void)size, GIVE(block); }
void free_aligned_sized(void* block, size_t alignment, size_t size) {
  (void)alignment, (void)size, GIVE(block);
}

#else

void free_sized(void* block, size_t size);
void free_aligned_sized(void* block, size_t alignment, size_t size);

static char text[MARKER];
static char buffer[MARKER];
static char* (*volatile in_data)(const char*) = strdup;

int main(void) {
  memset(text, 'x', MARKER - 1);
  char* (*by_dlsym)(const char*) = dlsym(RTLD_DEFAULT, "strdup");
  CHECK(by_dlsym == in_data);
  free(strdup(text));
  free(in_data(text));
  free(by_dlsym(text));
  free(strndup(text, MARKER - 1));
  free(realpath(text, NULL));
  CHECK(realpath(text, buffer) == buffer);
  free_sized(malloc(MARKER), MARKER);
  free_sized(NULL, 0);
  free_aligned_sized(aligned_alloc(64, MARKER), 64, MARKER);
  return 0;
}

#endif
