// Carrying out a plan, and undoing it. Each step leaves a process that runs, in case the launcher dies there.
#pragma once

#include <map>
#include <vector>

#include "launcher/attach/plan.h"
#include "launcher/attach/threads.h"

namespace memlog::launcher {

class Patches {
 public:
  /// Writes the moved instructions and the list of patches to the area, where nothing reaches them yet.
  Patches(const Memory& memory, const RemoteTracer& tracer, const ModulePlan& plan, uintptr_t area);

  /// Has the tracer's exported hooks call the moved instructions, which won't lead back to a hook.
  void redirect_tracer() const;

  /// Every thread that may be in the module must be among `stopped`. Does nothing if the module has gone.
  void apply(Threads& stopped) const;

 private:
  void add_function(const ModulePlan& plan, const ModulePlan::Function& function, uintptr_t start,
                    std::string& code);
  void move_out(Thread& thread) const;

  const Memory& memory_;
  const RemoteTracer& tracer_;
  std::vector<patching::Patch> jumps_;
  std::vector<patching::Patch> words_;
  std::vector<Range> mappers_;
  std::map<uintptr_t, uintptr_t> reals_;   ///< For each function, its moved instructions.
  std::map<uintptr_t, uintptr_t> places_;  ///< The same for the addresses within a jump.
};

/// Whichever launcher made them. All threads must be stopped.
void undo_patches(const Memory& memory, const patching::Control& control);

}  // namespace memlog::launcher
