/* Optional annotations for programs traced by memlog. C99 and C++11 upward; nothing to link.
 *
 * Without the tracer each call is one predictable branch. With -DMEMLOG_DISABLE it is nothing at all. */
#ifndef MEMLOG_H
#define MEMLOG_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

/* What memlog_leave needs. Its members are private. */
typedef struct memlog_token {
  const void* scope_;
  uint32_t depth_;
  uint32_t spans_;
} memlog_token;

/* The scopes that are open in a thread, fiber or coroutine. Copy it freely: it owns nothing and never
 * expires. All zero, it has no scope. Its members are private. */
typedef struct memlog_context {
  const void* scope_;
  uint32_t depth_;
} memlog_context;

/* What memlog_leave_context needs. Its members are private. */
typedef struct memlog_visit {
  memlog_context outer_;
  uint32_t spans_;
  uint32_t carried_depth_;
} memlog_visit;

/* The calling thread's heap calls since it started, whether recorded, paused or sampled. */
typedef struct memlog_counters {
  uint64_t allocations;
  uint64_t frees;
  uint64_t allocated_bytes;
} memlog_counters;

/* Private: the tracer's functions. Later versions only add to the end. */
typedef struct memlog_tracer_ {
  size_t size_bytes;
  memlog_token (*enter)(const char* name);
  void (*leave)(memlog_token token);
  /* Addresses are integers, or compilers warn that a fresh object is read uninitialized. */
  void (*pool_alloc)(uintptr_t address, size_t size, const char* tag);
  void (*pool_free)(uintptr_t address);
  void (*mark)(const char* name);
  void (*set_paused)(int paused);
  memlog_counters (*read_counters)(void);
  memlog_context (*current_context)(void);
  memlog_visit (*enter_context)(memlog_context context);
  memlog_context (*leave_context)(memlog_visit visit);
  void (*snapshot)(const char* name);
} memlog_tracer_;

/* Private: the name that the tracer answers in confstr. */
#define MEMLOG_CONFSTR_NAME_ 0x6d6c6f67

#define MEMLOG_INLINE_ static inline __attribute__((always_inline, no_instrument_function, unused))

#ifdef __cplusplus
#define MEMLOG_NULL_ nullptr
#define MEMLOG_ADDRESS_(pointer) reinterpret_cast<uintptr_t>(pointer)
#else
#define MEMLOG_NULL_ NULL
#define MEMLOG_ADDRESS_(pointer) ((uintptr_t)(pointer))
#endif

#ifdef MEMLOG_DISABLE

MEMLOG_INLINE_ const memlog_tracer_* memlog_find_(void) { return MEMLOG_NULL_; }

#else

#ifdef __cplusplus
extern "C" {
#endif
/* Declared under another name, as strict C hides it and <unistd.h> may declare it differently. */
extern size_t memlog_confstr_(int name, char* buffer, size_t size) __asm__("confstr")
    __attribute__((visibility("default")));
#ifdef __cplusplus
}
#endif

/* The C library rejects the name and does nothing else. A weak reference to the tracer would be fixed at
 * null when a non-PIE program is linked, and dlsym would allocate and change dlerror. */
static __attribute__((noinline, cold, no_instrument_function, unused)) const memlog_tracer_* memlog_ask_(
    void) {
  const memlog_tracer_* tracer = MEMLOG_NULL_;
  char answer[sizeof(void*)] = {0};
  const int saved_errno = errno;
  memlog_confstr_(MEMLOG_CONFSTR_NAME_, answer, sizeof answer);
  errno = saved_errno;
  __builtin_memcpy(&tracer, answer, sizeof answer);
  return tracer;
}

/* Asks once in each source file. Threads that race to ask all store the same answer. `memlog --pid` finds the
 * answers by their section, and changes them while it is attached. */
MEMLOG_INLINE_ const memlog_tracer_* memlog_find_(void) {
  static memlog_tracer_ not_asked;
  static const memlog_tracer_* answer __attribute__((section("memlog_answers"))) = &not_asked;
  const memlog_tracer_* tracer = __atomic_load_n(&answer, __ATOMIC_RELAXED);
  if (__builtin_expect(tracer != MEMLOG_NULL_, 0) && tracer == &not_asked) {
    tracer = memlog_ask_();
    __atomic_store_n(&answer, tracer, __ATOMIC_RELAXED);
  }
  return tracer;
}

#endif

/* 1 if the tracer sees this process's heap, even while it is paused. */
MEMLOG_INLINE_ int memlog_active(void) { return memlog_find_() != MEMLOG_NULL_; }

/* Tags this thread's allocations until memlog_leave. Scopes nest into a path. The name is copied. */
MEMLOG_INLINE_ memlog_token memlog_enter(const char* name) {
  const memlog_tracer_* tracer = memlog_find_();
  const memlog_token none = {MEMLOG_NULL_, 0, 0};
  return tracer ? tracer->enter(name) : none;
}

/* Closes the token's scope, and any left open inside it. */
MEMLOG_INLINE_ void memlog_leave(memlog_token token) {
  const memlog_tracer_* tracer = memlog_find_();
  if (tracer) tracer->leave(token);
}

/* Private: an older tracer has no contexts. */
MEMLOG_INLINE_ const memlog_tracer_* memlog_find_contexts_(void) {
  const memlog_tracer_* tracer = memlog_find_();
  return tracer && tracer->size_bytes > offsetof(memlog_tracer_, leave_context) ? tracer : MEMLOG_NULL_;
}

/* The scopes that are open now, for work that will run later or on another thread. */
MEMLOG_INLINE_ memlog_context memlog_current_context(void) {
  const memlog_tracer_* tracer = memlog_find_contexts_();
  const memlog_context none = {MEMLOG_NULL_, 0};
  return tracer ? tracer->current_context() : none;
}

/* Sets this thread's scopes aside, and puts the context's in their place. */
MEMLOG_INLINE_ memlog_visit memlog_enter_context(memlog_context context) {
  const memlog_tracer_* tracer = memlog_find_contexts_();
  const memlog_visit none = {{MEMLOG_NULL_, 0}, 0, 0};
  return tracer ? tracer->enter_context(context) : none;
}

/* Brings back what was set aside; call it on the thread that entered. Returns the scopes that were open,
 * which a suspended fiber or coroutine enters again when it resumes. */
MEMLOG_INLINE_ memlog_context memlog_leave_context(memlog_visit visit) {
  const memlog_tracer_* tracer = memlog_find_contexts_();
  const memlog_context none = {MEMLOG_NULL_, 0};
  return tracer ? tracer->leave_context(visit) : none;
}

/* One object of your own pool or collector. With a null tag it is tagged as a heap block would be. */
MEMLOG_INLINE_ void memlog_pool_alloc(const void* pointer, size_t size, const char* tag) {
  const memlog_tracer_* tracer = memlog_find_();
  if (tracer) {
    tracer->pool_alloc(MEMLOG_ADDRESS_(pointer), size, tag);
    __asm__ volatile(""); /* A tail call would take the caller off the stack. */
  }
}

MEMLOG_INLINE_ void memlog_pool_free(const void* pointer) {
  const memlog_tracer_* tracer = memlog_find_();
  if (tracer) tracer->pool_free(MEMLOG_ADDRESS_(pointer));
}

/* A named instant on the timeline. */
MEMLOG_INLINE_ void memlog_mark(const char* name) {
  const memlog_tracer_* tracer = memlog_find_();
  if (tracer) tracer->mark(name);
}

/* Logs who points at whom in the whole process, which stands still meanwhile. The name may be null. */
MEMLOG_INLINE_ void memlog_snapshot(const char* name) {
  const memlog_tracer_* tracer = memlog_find_();
  if (tracer && tracer->size_bytes > offsetof(memlog_tracer_, snapshot)) tracer->snapshot(name);
}

/* These act on the whole process, and don't nest. */
MEMLOG_INLINE_ void memlog_pause(void) {
  const memlog_tracer_* tracer = memlog_find_();
  if (tracer) tracer->set_paused(1);
}

MEMLOG_INLINE_ void memlog_resume(void) {
  const memlog_tracer_* tracer = memlog_find_();
  if (tracer) tracer->set_paused(0);
}

/* All zero without the tracer. */
MEMLOG_INLINE_ memlog_counters memlog_read_counters(void) {
  const memlog_tracer_* tracer = memlog_find_();
  const memlog_counters none = {0, 0, 0};
  return tracer ? tracer->read_counters() : none;
}

MEMLOG_INLINE_ void memlog_leave_at_(const memlog_token* token) { memlog_leave(*token); }

#define MEMLOG_JOIN_(a, b) a##b
#define MEMLOG_VARIABLE_(number) MEMLOG_JOIN_(memlog_scope_, number)

/* Tags this thread's allocations until the enclosing block ends, by an exception too. */
#ifdef MEMLOG_DISABLE
#define MEMLOG_SCOPE(name) ((void)(0 ? (name) : MEMLOG_NULL_))
#else
#define MEMLOG_SCOPE(name)                                                                              \
  const memlog_token MEMLOG_VARIABLE_(__COUNTER__) __attribute__((cleanup(memlog_leave_at_), unused)) = \
      memlog_enter(name)
#endif

#endif
