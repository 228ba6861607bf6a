// One log file, of any kind, as the merge of several sees it.
#pragma once

#include <cstdint>
#include <optional>

#include "read/event_writer.h"
#include "read/findings.h"
#include "read/input_file.h"

namespace memlog {

/// Times here count from the log's own time zero. Members throw Error and limits::Exceeded.
class Source {
 public:
  explicit Source(InputFile file) : file_(std::move(file)) {}
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;
  virtual ~Source() = default;

  [[nodiscard]] const InputFile& file() const { return file_; }
  [[nodiscard]] virtual Origin origin() const { return {}; }
  /// The last time in a log that has a start_realtime_ns, found without a pass.
  [[nodiscard]] virtual uint64_t last_time_ns() const { return 0; }

  /// Begins a pass. `out` is the same in every call.
  virtual void rewind(EventWriter& out) = 0;
  /// Lets the pass go on into what has been written since.
  virtual void extend() {}
  /// As LogSet's.
  [[nodiscard]] virtual bool is_outdated() { return false; }
  virtual void let_go() {}
  /// Writes the events of times up to `limit_ns`. Returns the time of the next, if there is one.
  virtual std::optional<uint64_t> read_until(uint64_t limit_ns, EventWriter& out) = 0;
  /// Of the pass so far.
  virtual void summarize(Findings& findings) const = 0;

 private:
  InputFile file_;
};

}  // namespace memlog
