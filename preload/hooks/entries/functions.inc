// The functions that are patched besides those of allocator_functions.inc: the ones that the preloaded tracer
// exports, and a few that only programs with an allocator of their own have. Of a function with several names
// the first counts.

#define MEMLOG_STANDARD(name, shape) MEMLOG_ENTRY(#name, #name, shape)
MEMLOG_STANDARD(malloc, allocates(0))
MEMLOG_STANDARD(free, frees(0))
MEMLOG_STANDARD(calloc, allocates(1).times(0))
MEMLOG_STANDARD(realloc, resizes(0, 1))
MEMLOG_STANDARD(posix_memalign, allocates(2).through_pointer())
MEMLOG_STANDARD(aligned_alloc, allocates(1))
MEMLOG_STANDARD(memalign, allocates(1))
MEMLOG_STANDARD(valloc, allocates(0))
MEMLOG_STANDARD(pvalloc, allocates(0))

// Redis adds these to its jemalloc.
MEMLOG_ENTRY("malloc", "malloc_with_usize", allocates(0))
MEMLOG_ENTRY("calloc", "calloc_with_usize", allocates(1).times(0))
MEMLOG_ENTRY("realloc", "realloc_with_usize", resizes(0, 1))
MEMLOG_ENTRY("free", "free_with_usize", frees(0))
MEMLOG_ENTRY("calloc", "calloc_internal", allocates(1).times(0))
// And its linker copies jemalloc's fast paths into these wrappers.
MEMLOG_ENTRY("malloc", "zmalloc", allocates(0))
MEMLOG_ENTRY("malloc", "ztrymalloc", allocates(0))
MEMLOG_ENTRY("malloc", "zmalloc_usable", allocates(0))
MEMLOG_ENTRY("malloc", "ztrymalloc_usable", allocates(0))
MEMLOG_ENTRY("malloc", "valkey_malloc", allocates(0))
MEMLOG_ENTRY("calloc", "zcalloc", allocates(0))
MEMLOG_ENTRY("calloc", "ztrycalloc", allocates(0))
MEMLOG_ENTRY("calloc", "zcalloc_usable", allocates(0))
MEMLOG_ENTRY("calloc", "ztrycalloc_usable", allocates(0))
MEMLOG_ENTRY("calloc", "valkey_calloc", allocates(0))
MEMLOG_ENTRY("calloc", "zcalloc_num", allocates(1).times(0))
MEMLOG_ENTRY("realloc", "zrealloc", resizes(0, 1))
MEMLOG_ENTRY("realloc", "ztryrealloc", resizes(0, 1))
MEMLOG_ENTRY("realloc", "zrealloc_usable", resizes(0, 1))
MEMLOG_ENTRY("realloc", "ztryrealloc_usable", resizes(0, 1))
MEMLOG_ENTRY("realloc", "ztryrealloc_usable_internal", resizes(0, 1))
MEMLOG_ENTRY("realloc", "zrealloc_with_flags", resizes(0, 1))
MEMLOG_ENTRY("realloc", "valkey_realloc", resizes(0, 1))
MEMLOG_ENTRY("free", "zfree", frees(0))
MEMLOG_ENTRY("free", "zfree.part.0", frees(0))
MEMLOG_ENTRY("free", "zfree_usable", frees(0))
MEMLOG_ENTRY("free", "zfree_with_size", frees(0))
MEMLOG_ENTRY("free", "valkey_free", frees(0))
MEMLOG_ENTRY("free", "valkey_free.part.0", frees(0))
#undef MEMLOG_STANDARD

#define MEMLOG_OPERATOR(name, start, shape)                            \
  MEMLOG_ENTRY(name, start, shape)                                     \
  MEMLOG_ENTRY(name, start "RKSt9nothrow_t", shape)                    \
  MEMLOG_ENTRY(name, start "St11align_val_t", shape)                   \
  MEMLOG_ENTRY(name, start "St11align_val_tRKSt9nothrow_t", shape)
MEMLOG_OPERATOR("operator new", "_Znwm", allocates(0))
MEMLOG_OPERATOR("operator new []", "_Znam", allocates(0))
MEMLOG_OPERATOR("operator delete", "_ZdlPv", frees(0))
MEMLOG_OPERATOR("operator delete []", "_ZdaPv", frees(0))
#undef MEMLOG_OPERATOR
MEMLOG_ENTRY("operator delete", "_ZdlPvm", frees(0))
MEMLOG_ENTRY("operator delete", "_ZdlPvmSt11align_val_t", frees(0))
MEMLOG_ENTRY("operator delete []", "_ZdaPvm", frees(0))
MEMLOG_ENTRY("operator delete []", "_ZdaPvmSt11align_val_t", frees(0))
