#include "snapshot/callers.h"

#include <dlfcn.h>

#include <new>

#include "os/memory.h"
#include "unwind/cfi.h"
#include "unwind/walker.h"

namespace memlog::snapshot {

bool leave_frames(arch::Registers& registers, bool (*has_arrived)(uintptr_t pc, uintptr_t callees_pc)) {
  constexpr unsigned most_frames = 16;
  /// Too large for a signal stack.
  struct Walk {
    unwind::CfiInterpreter interpreter;
    unwind::CheckedMemory memory;
    arch::Registers at{};
    dl_find_object module{};
  };
  void* room = os::map_private(sizeof(Walk));
  if (room == nullptr) return false;
  Walk& walk = *new (room) Walk;
  walk.at = registers;
  bool is_there = false;
  for (unsigned frames = 0; frames < most_frames && !is_there; ++frames) {
    const uintptr_t pc = walk.at.pc - (frames == 0 ? 0 : 1);
    if (_dl_find_object(reinterpret_cast<void*>(pc), &walk.module) != 0) break;
    const auto header = reinterpret_cast<uintptr_t>(walk.module.dlfo_eh_frame);
    const unwind::CfiRow* row =
        header != 0 ? walk.interpreter.row_for(header, unwind::Bounds{}, pc) : nullptr;
    if (row == nullptr || !unwind::apply_row(*row, walk.at, walk.memory)) break;
    is_there = has_arrived(walk.at.pc, pc);
  }
  if (is_there) registers = walk.at;
  os::unmap_private(room, sizeof(Walk));
  return is_there;
}

}  // namespace memlog::snapshot
