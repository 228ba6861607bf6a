// An allocator whose malloc is called ALLOCATE. It has a static arena, or with -DMESSAGE maps one and holds
// that text.
#include <stddef.h>
#include <sys/mman.h>

#ifdef MESSAGE
const char* volatile message = MESSAGE;

void* ALLOCATE(size_t size) {
  return mmap(NULL, size + ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}
#else
void* ALLOCATE(size_t size) {
  static char arena[1 << 20];
  static size_t used;
  used += size;
  return arena + used - size;
}
#endif
