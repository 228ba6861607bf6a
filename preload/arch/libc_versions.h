// Old versions of hooked functions that behave differently, which only older CPUs' C libraries have.
#pragma once

#ifdef __x86_64__
#define MEMLOG_OLD_SPAWN_VERSION "GLIBC_2.2.5"
#endif
