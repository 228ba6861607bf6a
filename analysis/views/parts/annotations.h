// The marks and pauses that a report shows on its timeline.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "memlog/analysis/report.h"
#include "model/catalog.h"

namespace memlog {

/// A moment on both of a view's axes.
struct Instant {
  Duration time{};
  uint64_t events = 0;
};

class Annotations {
 public:
  explicit Annotations(const Catalog& catalog) : catalog_(catalog) {}

  void open_window(Duration now);
  void mark(ThreadId thread, NameId name, Instant now);
  /// A process's end also ends its pause.
  void set_paused(ProcessId process, bool paused, Instant now);

  /// Pauses that haven't ended reach Report::to.
  void fill(Report& report) const;

 private:
  const Catalog& catalog_;
  std::vector<Mark> marks_;
  std::vector<Pause> ended_pauses_;
  std::map<ProcessId, Pause> open_pauses_;
  uint64_t unlisted_marks_ = 0;
  uint64_t unlisted_pauses_ = 0;
};

}  // namespace memlog
