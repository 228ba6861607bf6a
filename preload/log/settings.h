// The MEMLOG_ variables, read once: the program may overwrite its environment later.
#pragma once

#include <cstdint>

#include "os/text.h"
#include "text/snapshot_plan.h"

namespace memlog {

enum class Folding : uint8_t { automatic, never, always };

struct Settings {
  os::Path file;  ///< Empty if unset.
  uint64_t interval_ns = 10'000'000;
  uint32_t depth = 128;
  Folding folding = Folding::automatic;
  bool records_scripts = true;
  uint64_t max_bytes = 0;  ///< 0 for the default guard.
  bool follows_children = true;
  bool starts_paused = false;
  int pause_signal = 0;
  os::Text<2048> span_globs;
  uint32_t cpu_hz = 0;
  bool counts_instructions = false;
  uint64_t sample_bytes = 0;
  text::SnapshotPlan snapshots;
};

enum class Complaints : bool { kept, said };

/// A bad value leaves the default.
void read_settings(char** environment, Settings& settings, Complaints complaints);

/// The place in `environment` of "NAME=...", or null.
char** find_variable(char** environment, std::string_view name);

}  // namespace memlog
