// Usage: call_each ALLOCATE FREE [LIBRARY] < NAMES
// Calls each of an allocator's functions so that one block comes and goes, and prints how many marker blocks
// and small ones did. Fails on a name that it doesn't know, so that an allocator's new function is noticed.
// build: -ldl
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fnmatch.h>
#include <stdint.h>
#include <string.h>

#include "../marker.h"

// A letter for each argument, from the allocators' headers: s size, n count and m the size of each, a
// alignment, 0 zero, t a text, e a variable, p a small block to resize, f a marker block to free, o where to
// store a new block, O the same with a small block in it. The first pattern that fits applies.
static const struct {
  const char* pattern;
  const char* arguments;  // Null for a function that makes no block, or that can't be called in this way.
} functions[] = {
    {"@(MallocExtension|MallocHook|TCMalloc)*", NULL},
    {"?(mi_|tc_)malloc_@(size|good_size|usable_size|stats|stats_print|trim|info)", NULL},
    {"?(tc_)@(nallocx|sallocx|xallocx)", NULL},
    {"tc_@(query|set)_new_mode", NULL},
    {"mi_@(heap_new*|heap_delete|subproc_new|register_deferred_free|arena_min_alignment|wdupenv_s)", NULL},
    {"@(mi_heap_destroy|mi_subproc_destroy|mi_wcsdup|mi_expand|mi__expand|mi_free_small|*realpath)", NULL},
    {"mi_@(heap_try_new|subproc_delete)", NULL},
    {"scalable_allocation_*", NULL},
    {"scalable_aligned_malloc", "sa"},
    {"scalable_aligned_realloc", "psa"},
    {"*posix_memalign", "oas"},
    {"?(mi_)reallocarr", "Onm"},
    {"mi_dupenv_s", "o0e"},
    {"?(mi_|tc_|__libc_)@(memalign|aligned_alloc|_aligned_malloc)", "as"},
    {"?(tc_)free_aligned_sized", "fas"},
    {"@(tc_delete?(array)_sized_aligned|mi_free_size_aligned)", "fsa"},
    {"@(tc_delete?(array)_aligned*|mi_free_aligned)", "fa"},
    {"@(?(tc_)free_sized|tc_delete?(array)_sized|mi_free_size|sdallocx)", "fs"},
    {"@(*free|tc_delete*|dallocx)", "f"},
    {"*_small", "small"},
    {"*strndup", "ts"},
    {"*@(strdup|mbsdup)", "t"},
    {"@(mi_aligned_?(offset_)recalloc|*recalloc_aligned*)", "pnma"},
    {"*@(recalloc|reallocn|reallocarray)", "pnm"},
    {"*re?(z)alloc_aligned*", "psa"},
    {"*@(re?(z)alloc?(f)|rallocx)", "ps"},
    {"*calloc_aligned*", "nma"},
    {"*@(calloc|mallocn|new_n)", "nm"},
    {"*@([mz]alloc|new?(array))_aligned*", "sa"},
    {"*@([mzv]alloc|mallocx|malloc_skip_new_handler|new?(array)?(_nothrow))", "s"},
};
static const char suspicious[] = "*@(alloc|free|dup|new|delete|align|expand|destroy)*";

typedef uintptr_t Function(uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t, uintptr_t);

static void* library;
static const char* allocate;
static const char* release;
static char text[MARKER];

static uintptr_t call(const char* name, const uintptr_t a[6]) {
  Function* function = (Function*)dlsym(library, name);
  CHECK(function);
  return function(a[0], a[1], a[2], a[3], a[4], a[5]);
}
#define CALL(name, ...) call(name, (const uintptr_t[6]){__VA_ARGS__})

static const char* arguments_of(const char* name) {
  for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
    if (fnmatch(functions[i].pattern, name, FNM_EXTMATCH) == 0) return functions[i].arguments;
  }
  if (fnmatch(suspicious, name, FNM_EXTMATCH) != 0) return NULL;
  fprintf(stderr, "%s may allocate or free, and is not known\n", name);
  exit(1);
}

static uintptr_t value_of(char letter, uintptr_t* stored) {
  switch (letter) {
    case 's': return MARKER;
    case 'n': return 7;
    case 'm': return MARKER / 7;
    case 'a': return 16;
    case 't': return (uintptr_t)text;
    case 'e': return (uintptr_t)text + MARKER - 2;
    case 'p': return CALL(allocate, 16);
    case 'f': return CALL(allocate, MARKER);
    case 'O': *stored = CALL(allocate, 16); return (uintptr_t)stored;
    case 'o': return (uintptr_t)stored;
    default: return 0;
  }
}

int main(int argc, char** argv) {
  allocate = argv[1];
  release = argv[2];
  library = argc > 3 ? dlopen(argv[3], RTLD_LAZY) : RTLD_DEFAULT;
  CHECK(argc == 3 || library);
  memset(text, 'x', MARKER - 1);
  CHECK(setenv("x", text, 1) == 0);

  int markers = 0;
  int smalls = 0;
  for (char name[200]; scanf("%199s", name) == 1;) {
    const char* letters = arguments_of(name);
    if (!letters) continue;
    uintptr_t arguments[6] = {0};
    uintptr_t* next = arguments;
    if (strncmp(name, "mi_heap_", 8) == 0) *next++ = CALL("mi_heap_new", 0);
    if (strncmp(name, "mi_theap_", 9) == 0) *next++ = CALL("mi_theap_get_default", 0);
    uintptr_t stored = 0;
    if (strcmp(letters, "small") == 0) {
      *next = 777;
      smalls++;
    } else {
      for (const char* letter = letters; *letter; letter++) *next++ = value_of(*letter, &stored);
      markers++;
    }
    const uintptr_t result = call(name, arguments);
    if (*letters != 'f') CALL(release, stored ? stored : result);
  }
  printf("%d %d\n", markers, smalls);
  return 0;
}
