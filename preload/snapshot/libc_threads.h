// Where the C library keeps each thread's stack, descriptor and thread-locals. It is read as debuggers read
// it: by the offsets that glibc publishes for libthread_db.
#pragma once

#include <cstdint>

#include "os/loaded_modules.h"
#include "os/own_list.h"

namespace memlog::snapshot {

struct LibcThread {
  uint32_t tid = 0;        ///< 0 once it has ended.
  bool is_cached = false;  ///< It has been joined, and its stack waits for another thread.
  uintptr_t descriptor = 0;
  os::AddressRange descriptor_range{};
  os::AddressRange with_locals{};  ///< The descriptor and the static thread-locals.
  uintptr_t table_slot = 0;        ///< Points at the table of its dynamic thread-locals.
  os::AddressRange stack{};        ///< With all the above at its top. Empty for the process's first thread.
};

/// Other threads must be stopped. False if this C library doesn't say.
bool list_libc_threads(os::OwnList<LibcThread>& threads);

}  // namespace memlog::snapshot
