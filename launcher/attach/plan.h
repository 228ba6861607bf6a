// Which functions of a module are to jump to which of the tracer's hooks. Planning changes nothing.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "launcher/attach/allocators.h"
#include "launcher/attach/prologue.h"
#include "launcher/attach/remote_tracer.h"

namespace memlog::launcher {

/// Which of the settings' costs are wanted.
struct Wanted {
  bool spans = false;
  bool cpu_samples = false;
  bool snapshots = false;
};

struct ModulePlan {
  struct Function {
    Prologue prologue;
    uintptr_t hook;
    uintptr_t description;  ///< The tracer's, of an allocator's function. 0 for a hook that it exports.
    bool is_preserving = false;
  };
  struct Word {
    uintptr_t address;
    uintptr_t value;
  };

  LoadedModule module;
  std::vector<Function> functions{};
  std::vector<Word> words{};  ///< They may be any module's.
  Range own_code{};           ///< As in patching::Entry.
  Range tracer_code{};
  std::vector<Range> mappers{};
};

/// All of the allocator's functions or none: with one missing, the counts would be wrong. Throws Obstacle.
ModulePlan plan_allocator(const Memory& memory, const RemoteTracer& tracer, const LoadedModule& module,
                          const FoundAllocator& allocator, Wanted wanted);

/// Adds functions of the C library, for the hooks that the tracer exports under their names.
void plan_exported_hooks(ModulePlan& plan, const Memory& memory, const RemoteTracer& tracer,
                         const RemoteSymbols& c_library, std::span<const std::string_view> names);

}  // namespace memlog::launcher
