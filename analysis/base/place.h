// The line of a stack that a person would change.
#pragma once

#include <span>
#include <string>

#include "memlog/analysis/report.h"

namespace memlog {

/// Members are null if the stack has no such frame.
struct Place {
  /// The innermost of the user's own code that is no wrapper, or else the innermost that is none.
  const Frame* frame = nullptr;
  const Frame* caller = nullptr;  ///< The next one out, if both are the user's own.

  /// `frames` are those that the stack's indexes refer to.
  Place(std::span<const Frame> frames, const StackUsage& stack);

  [[nodiscard]] bool is_own() const { return frame != nullptr && frame->own; }
  /// `cache.cpp:81`, or the function if it has no line. Empty without a frame.
  [[nodiscard]] std::string line() const;
  /// `, at cache.cpp:81, called from handle (server.cpp:93)`, to end a sentence about `subject`. It may be
  /// empty.
  [[nodiscard]] std::string clause(std::string_view subject) const;
  void locate(Finding& finding) const;
};

}  // namespace memlog
