#include "snapshot/libc_threads.h"

#include <algorithm>

#include "arch/interrupted.h"

namespace memlog::snapshot {
namespace {

struct Offsets {
  uintptr_t lists[3];  ///< Of stacks in use, of those that the program supplied, and of those in the cache.
  uint32_t descriptor_bytes;
  uint32_t link;
  uint32_t tid;
  uint32_t table;
  size_t static_tls_bytes;
};

template <class Value>
Value* private_symbol(std::string_view name) {
  return reinterpret_cast<Value*>(os::find_definition(name, os::first_module(), "GLIBC_PRIVATE").address);
}

bool find_offsets(Offsets& offsets) {
  bool has_all = true;
  // A field is described by its size in bits, its count and its offset.
  const auto read = [&](std::string_view name, size_t index = 2) {
    const uint32_t* description = private_symbol<const uint32_t>(name);
    has_all = has_all && description != nullptr;
    return description != nullptr ? description[index] : 0;
  };
  const auto globals = reinterpret_cast<uintptr_t>(private_symbol<char>("_rtld_global"));
  offsets.lists[0] = globals + read("_thread_db_rtld_global__dl_stack_used");
  offsets.lists[1] = globals + read("_thread_db_rtld_global__dl_stack_user");
  offsets.lists[2] = offsets.lists[1] + 2 * sizeof(void*);
  offsets.descriptor_bytes = read("_thread_db_sizeof_pthread", 0);
  offsets.link = read("_thread_db_pthread_list");
  offsets.tid = read("_thread_db_pthread_tid");
  offsets.table = read("_thread_db_pthread_dtvp");
  auto* get_tls_size = private_symbol<void(size_t*, size_t*)>("_dl_get_tls_static_info");
  if (!has_all || globals == 0 || get_tls_size == nullptr) return false;
  size_t alignment = 0;
  get_tls_size(&offsets.static_tls_bytes, &alignment);
  return true;
}

uintptr_t word_at(uintptr_t address) { return *reinterpret_cast<const uintptr_t*>(address); }

/// Its place in the descriptor isn't published. It is the pair of a start and a size that ends just above it.
os::AddressRange stack_of(const LibcThread& thread) {
  constexpr uintptr_t most_padding_bytes = 64 << 10;
  const uintptr_t top = thread.with_locals.start + thread.with_locals.size_bytes;
  const uintptr_t end = thread.descriptor + thread.descriptor_range.size_bytes;
  for (uintptr_t at = end - 2 * sizeof(uintptr_t); at >= thread.descriptor; at -= sizeof(uintptr_t)) {
    const os::AddressRange stack{word_at(at), word_at(at + sizeof(uintptr_t))};
    const uintptr_t stack_end = stack.start + stack.size_bytes;
    if (stack.start != 0 && stack.start < thread.with_locals.start && stack.size_bytes < stack.start &&
        stack_end >= end && stack_end < top + most_padding_bytes)
      return stack;
  }
  return {};
}

LibcThread thread_at(uintptr_t descriptor, const Offsets& offsets, bool is_cached) {
  const int tid = *reinterpret_cast<const int*>(descriptor + offsets.tid);
  LibcThread thread{.tid = tid > 0 && !is_cached ? static_cast<uint32_t>(tid) : 0,
                    .is_cached = is_cached,
                    .descriptor = descriptor,
                    .descriptor_range{descriptor, offsets.descriptor_bytes},
                    .table_slot = descriptor + offsets.table};
  thread.with_locals =
      arch::has_descriptor_above_tls
          ? os::AddressRange{descriptor + offsets.descriptor_bytes - offsets.static_tls_bytes,
                             offsets.static_tls_bytes}
          : os::AddressRange{descriptor, offsets.descriptor_bytes + offsets.static_tls_bytes};
  thread.stack = stack_of(thread);
  if (thread.stack.size_bytes != 0) {
    const uintptr_t room_bytes = thread.stack.start + thread.stack.size_bytes - thread.with_locals.start;
    thread.with_locals.size_bytes = std::min(thread.with_locals.size_bytes, room_bytes);
  }
  return thread;
}

}  // namespace

bool list_libc_threads(os::OwnList<LibcThread>& threads) {
  // A list that a thread was changing as it stopped may not lead back to its head.
  constexpr size_t most_threads = size_t{1} << 22;
  static constinit Offsets offsets{};
  if (offsets.static_tls_bytes == 0 && !find_offsets(offsets)) return false;
  for (const uintptr_t& head : offsets.lists) {
    uintptr_t previous = head;
    for (uintptr_t link = word_at(head); link != head && threads.size() < most_threads;
         link = word_at(link)) {
      const uintptr_t descriptor = link - offsets.link;
      if (!os::is_readable(descriptor) || !os::is_readable(descriptor + offsets.descriptor_bytes - 8)) break;
      if (link == previous || std::ranges::count(offsets.lists, link) != 0) break;
      threads.add(thread_at(descriptor, offsets, &head == &offsets.lists[2]));
      previous = link;
    }
  }
  return true;
}

}  // namespace memlog::snapshot
