/* Ways to hold a pointer in exactly one place, or in none. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* Overwrites the frames of the calls that have just returned. */
static __attribute__((noinline, unused)) void wipe_stack(void) {
  volatile char frames[16384];
  for (size_t i = 0; i < sizeof frames; ++i) frames[i] = 0;
}

/* A new block's address, as a number that points nowhere. */
static __attribute__((noinline, unused)) uintptr_t new_hidden(size_t size) {
  return ~(uintptr_t)malloc(size);
}

static __attribute__((noinline, unused)) void store(void* place, uintptr_t hidden) {
  *(volatile uintptr_t*)place = ~hidden;
}

#if defined(__x86_64__)
#define KEPT_REGISTER "r15"
#else
#define KEPT_REGISTER "x28"
#endif

/* Runs the statement with the only pointer to a new block in a register that calls preserve. */
#define HOLDING_IN_REGISTER(size, statement)        \
  do {                                              \
    register uintptr_t held __asm__(KEPT_REGISTER); \
    held = new_hidden(size);                        \
    wipe_stack();                                   \
    __asm__ volatile("" : "+r"(held));              \
    held = ~held;                                   \
    __asm__ volatile("" : "+r"(held));              \
    statement;                                      \
    __asm__ volatile("" : "+r"(held));              \
  } while (0)
