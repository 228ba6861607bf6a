// Running commands from tests.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/scratch.h"

namespace memlog::test {

using Arguments = std::vector<std::string>;
using Environment = std::map<std::string, std::string>;

inline Arguments operator+(Arguments front, const Arguments& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

struct Command {
  /// The first is looked up in PATH, then in /usr/sbin.
  Arguments arguments{};
  /// The working folder; by default the test's own.
  Path folder{};
  /// Added to the test's own, from which LD_PRELOAD, MEMLOG_*, NO_COLOR, COLUMNS and make's are removed.
  Environment environment{};
  std::string input{};
  /// Guards against a hang, so it is far above what a busy machine needs.
  std::chrono::seconds timeout{180};
};

struct Outcome {
  int status = 0;  ///< As a shell gives it: 128 plus the signal's number if one ended the command.
  std::string out{};
  std::string err{};
  pid_t pid = 0;
  uint64_t peak_rss_bytes = 0;
};

/// For failure messages: `EXPECT_EQ(outcome.status, 0) << outcome`.
std::ostream& operator<<(std::ostream& stream, const Outcome& outcome);

/// A command that runs beside the test, in a process group of its own. The group dies with this object.
class Background {
 public:
  explicit Background(const Command& command);
  ~Background();
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;

  [[nodiscard]] pid_t pid() const { return pid_; }
  [[nodiscard]] std::string out_so_far() const;
  [[nodiscard]] std::string err_so_far() const;

  /// Polls the condition. Throws if the command ends, or its timeout passes, before it holds.
  void wait_until(const std::function<bool()>& condition) const;
  void wait_for_output(const std::string& text) const;
  void send(int signal_number) const;
  /// Waits for the command to end, then kills what is left of its group. Throws at the timeout.
  Outcome wait();
  Outcome stop(int signal_number);

 private:
  [[nodiscard]] bool has_ended() const;
  Outcome reap();
  [[noreturn]] void fail(const std::string& problem) const;

  std::string name_;
  std::chrono::steady_clock::time_point deadline_;
  int out_;
  int err_;
  pid_t pid_ = 0;
  bool reaped_ = false;
};

/// Runs the command to its end. Throws at the timeout.
Outcome run(const Command& command);

/// The same, but throws, and so fails the test with the command's output, unless the status is 0.
Outcome run_ok(const Command& command);

/// Where `name` is installed.
std::optional<Path> find_command(const std::string& name);

}  // namespace memlog::test
