// Where a report is written: a file that appears whole or not at all, or stdout, a device or a pipe.
#pragma once

#include <filesystem>
#include <optional>
#include <ostream>
#include <streambuf>
#include <string>
#include <vector>

namespace memlog::cli {

/// No path means stdout.
using OutputPath = std::optional<std::filesystem::path>;

/// Throws Error if the output is one of `inputs`, under any name.
void refuse_to_overwrite(const OutputPath& output, const std::vector<std::filesystem::path>& inputs);

/// Every failure, a failed write to the stream too, throws Error.
class Destination : private std::streambuf {
 public:
  explicit Destination(const OutputPath& path);
  /// Leaves an earlier file as it was, unless commit() has succeeded.
  ~Destination() override;
  Destination(const Destination&) = delete;
  Destination& operator=(const Destination&) = delete;

  [[nodiscard]] std::ostream& stream() { return stream_; }
  [[nodiscard]] int descriptor() const { return descriptor_; }
  [[nodiscard]] bool is_terminal() const;
  [[nodiscard]] bool is_also_stderr() const;

  void commit();

 private:
  void open(const std::filesystem::path& path);
  void open_draft();
  int_type overflow(int_type c) override;
  int sync() override;
  [[noreturn]] void fail() const;

  std::string name_;
  int descriptor_ = -1;
  std::filesystem::path target_;  ///< What commit() replaces; empty when writing in place.
  std::filesystem::path draft_;   ///< The new file's name until then.
  bool draft_has_name_ = false;
  std::vector<char> buffer_;
  std::ostream stream_{this};
};

}  // namespace memlog::cli
