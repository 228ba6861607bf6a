// A frame's function, file and line, read from its code object.
#pragma once

#include "os/text.h"
#include "python/frames.h"
#include "python/interpreter.h"
#include "python/line_table.h"

namespace memlog::python {

/// Too large for a small thread's stack.
class SourceReader {
 public:
  enum class Result : uint8_t {
    found,
    not_begun,   ///< The call is still being set up. Python's own tracebacks leave such a frame out too.
    unreadable,  ///< It is no frame.
  };

  Result read(const Interpreter& python, Objects objects, const Frame& frame);

  // Of the last frame that was found.
  [[nodiscard]] std::string_view function() const { return function_.view(); }
  [[nodiscard]] std::string_view file() const { return file_.view(); }
  [[nodiscard]] uint32_t line() const { return line_; }

 private:
  struct Search {
    uintptr_t code = 0;
    uint32_t life = 0;
    LineCursor cursor;
  };

  bool find_line(const Interpreter& python, Objects objects, uintptr_t code, uint64_t instruction);

  os::Path function_;
  os::Path file_;
  uint32_t line_ = 0;
  Search searches_[64];
};

}  // namespace memlog::python
