#include "unwind/call_sites.h"

#include <dlfcn.h>

#include <atomic>
#include <iterator>

#include "arch/arch.h"
#include "os/memory.h"
#include "unwind/modules.h"

namespace memlog::unwind {
namespace {

/// They order nothing. One from an unloaded module only spares a guess one of its checks.
std::atomic<uintptr_t> return_addresses[256];

bool is_code(uintptr_t start, size_t size_bytes) {
  dl_find_object found;
  return _dl_find_object(reinterpret_cast<void*>(start), &found) == 0 &&
         is_in_segment(found, {start, size_bytes}, PF_X) && os::is_readable(start) &&
         os::is_readable(start + size_bytes - sizeof(uint64_t));
}

uintptr_t past_stub(uintptr_t function) {
  const uintptr_t slot = is_code(function, arch::stub_bytes) ? arch::slot_of_stub(function) : 0;
  return slot != 0 && slot % sizeof slot == 0 && os::is_readable(slot)
             ? *reinterpret_cast<const uintptr_t*>(slot)
             : function;
}

}  // namespace

std::optional<uintptr_t> callee_before(uintptr_t address) {
  if (!is_code(address - sizeof(uint64_t), sizeof(uint64_t))) return std::nullopt;
  const std::optional<uintptr_t> callee = arch::callee_before(address);
  return callee > uintptr_t{0} ? past_stub(*callee) : callee;
}

bool is_return_address(uintptr_t address) {
  std::atomic<uintptr_t>& known =
      return_addresses[(address * 0x9e37'79b9'7f4a'7c15ULL >> 32) % std::size(return_addresses)];
  if (address != 0 && known.load(std::memory_order_relaxed) == address) return true;
  if (!callee_before(address)) return false;
  known.store(address, std::memory_order_relaxed);
  return true;
}

}  // namespace memlog::unwind
