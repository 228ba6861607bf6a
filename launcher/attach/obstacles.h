// What keeps the launcher from attaching, found before anything is changed.
#pragma once

#include <sys/types.h>

#include <string>

#include "launcher/attach/image.h"

namespace memlog::launcher {

/// These throw Obstacle, which says what would help.
void require_running_process(pid_t pid);
void require_access(pid_t pid);
void require_attachable(pid_t pid);
void require_attachable(const Image& image);

/// Why the kernel denies us a process's memory. `yama_scope` is 0 without Yama.
std::string reason_for_denial(bool is_same_user, bool is_dumpable, int yama_scope);

}  // namespace memlog::launcher
