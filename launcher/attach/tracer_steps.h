// Having a stopped thread take the tracer's steps.
#pragma once

#include <fmt/format.h>

#include <cstring>

#include "launcher/attach/remote_call.h"
#include "launcher/attach/remote_tracer.h"

namespace memlog::launcher {

class TracerSteps {
 public:
  TracerSteps(Thread& thread, const Image& image, const RemoteTracer& tracer)
      : thread_(thread), image_(image), function_(tracer.exports().address(patching::step_symbol)) {}

  [[nodiscard]] int64_t take(patching::Step step, uint64_t argument = 0) const {
    return static_cast<int64_t>(
        call_in(thread_, image_, {function_, static_cast<uint64_t>(step), argument}).value_or(0));
  }

  /// Throws Obstacle if it fails.
  void require(patching::Step step, uint64_t argument = 0) const {
    if (const int64_t result = take(step, argument); result < 0)
      throw Obstacle(
          fmt::format("the tracer could not start in it: {}", std::strerror(static_cast<int>(-result))));
  }

 private:
  Thread& thread_;
  const Image& image_;
  uintptr_t function_;
};

}  // namespace memlog::launcher
