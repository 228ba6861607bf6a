// Having a stopped thread call a function, and putting it back as it was.
//
// The launcher may be killed at any moment. So the thread is given a signal frame that holds its whole state,
// and code that ends in sigreturn: left alone, it finishes the call and goes back by itself.
#pragma once

#include <functional>
#include <optional>
#include <string_view>

#include "launcher/attach/image.h"
#include "launcher/attach/threads.h"

namespace memlog::launcher {

struct RemoteCall {
  uintptr_t function;
  uint64_t first = 0;
  uint64_t second = 0;
  /// If there is any, it is put on the stack, and its address is added to the argument that `data_is_second`
  /// picks.
  std::string_view data{};
  bool data_is_second = false;
  /// Called as each of the function's system calls begins and ends. Returns whether it has changed the
  /// registers.
  std::function<bool(x86_64::Registers&, bool has_ended)> on_system_call{};
  /// The function changes nothing before it has its lock, and may be given up if that takes long.
  bool gives_up_on_lock = false;
};

/// Nothing if it was given up. Throws Obstacle if it takes far too long, and then leaves the thread to
/// finish.
std::optional<uint64_t> call_in(Thread& thread, const Image& image, const RemoteCall& call);

}  // namespace memlog::launcher
