// Frames that are no return address in a module: a script's, generated code's, and the mark of a cut stack.
#pragma once

#include <cstdint>
#include <string_view>

#include "format/records.h"

namespace memlog::format {

/// Set in a frame of a NextStack that stands for a ScriptFrame. No address has it.
inline constexpr uint64_t script_frame_bit = uint64_t{1} << 62;

constexpr bool is_script_frame(uint64_t frame) { return frame >> 62 == 1; }

/// The outermost frame of a stack whose callers can't be found, for want of unwind tables.
inline constexpr uint64_t cut_short_frame = script_frame_bit;

enum class ScriptLanguage : uint8_t { python = 1 };

/// A line of a script, for the stream's later stacks. It may be repeated.
struct ScriptFrame {
  uint64_t frame;  ///< script_frame_bit, above a hash of the other fields.
  uint64_t language;
  uint64_t line;  ///< 0 if unknown.
  std::string_view function;
  std::string_view file;
  MEMLOG_RECORD(59, frame, language, line, function, file)
};

/// How long the process's perf map was when the stream's next stacks were met. Generated code takes the
/// place of other code, so only this tells which of the entries for an address was meant. A stream that
/// hasn't written one wants no names for generated code.
struct PerfMapSize {
  uint64_t size_bytes;
  MEMLOG_RECORD(60, size_bytes)
};

/// A part of a process's perf map, which the launcher copies into its own stream when the process ends.
struct PerfMapPart {
  uint64_t process;
  uint64_t offset;
  std::string_view text;
  MEMLOG_RECORD(61, process, offset, text)
};

}  // namespace memlog::format
