// Asking the launcher to patch an allocator that no exported hook can stand in for.
#pragma once

#include <link.h>

#include <initializer_list>
#include <string_view>

#include "hooks/entries/control.h"
#include "os/hidden_descriptor.h"

namespace memlog {

/// A command finds the launcher by a name in its environment, which is read once.
void find_launcher(char** environment);

/// An attached process has a socket to it instead.
extern os::HiddenDescriptor launcher_socket;

bool has_launcher();

/// Whether a module's code can have been called yet.
enum class InUse : bool { no, maybe };

/// Waits until it is done. Without a launcher, the obstacle is the advice to use one.
patching::Answer request_patches(const link_map& module, InUse in_use);

/// The same, unless it has been tried before. If it fails, the log says that the heap can't be traced for
/// this reason. Returns the allocator's name if it has just been patched.
patching::Answer patch_or_report(const link_map& module, InUse in_use,
                                 std::initializer_list<std::string_view> reason);

}  // namespace memlog
