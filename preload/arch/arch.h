// Picks the one file that knows the CPU.
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64.h"
#elif defined(__aarch64__)
#include "arch/aarch64.h"
#else
#error "memlog's tracer runs on x86-64 and AArch64"
#endif
