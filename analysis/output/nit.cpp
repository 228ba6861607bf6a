// Nit's text log: `# MILLISECONDS`, `+<TAB>SIZE<TAB>TAG` for an allocation and `-<TAB>SIZE<TAB>TAG` for a
// free.
#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "base/escape.h"
#include "output/export_support.h"
#include "replay/replay.h"

namespace memlog {
namespace {

constexpr size_t flush_bytes = 1 << 16;
constexpr double max_lines_per_sample = 1 << 26;

class NitWriter final : public ReplayListener {
 public:
  NitWriter(Selection& selection, std::ostream& out) : selection_(selection), out_(out) {}

  void on_window_open(Duration now) override {
    now_ = now;
    in_window_ = true;
  }
  void on_time(Duration now) override { now_ = now; }
  void on_allocate(const Block& block) override { write_block('+', block); }
  void on_free(const Block& block, ThreadId /*freed_by*/, bool /*temporary*/) override {
    write_block('-', block);
  }
  void on_unmatched_block(const Block& block) override { write_block('-', block); }

  /// The last mark gives the run its duration, and keeps a log without events from being an empty file.
  void finish() {
    write_time();
    flush();
  }

 private:
  /// A sampled block becomes as many lines as the blocks that it stands for, which share its bytes.
  void write_block(char sign, const Block& block) {
    if (!in_window_) return;
    if (block.count > max_lines_per_sample) {
      throw Error(
          fmt::format("one sample stands for {:.0f} blocks, too many to write as lines", block.count));
    }
    write_time();
    const std::string& tag = tag_of(block.row);
    const auto lines = static_cast<uint64_t>(std::max(1.0, std::round(block.count)));
    for (uint64_t line = 0; line < lines; ++line) {
      const uint64_t size_bytes = block.bytes / lines + (line < block.bytes % lines ? 1 : 0);
      fmt::format_to(fmt::appender(buffer_), FMT_COMPILE("{}\t{}\t{}\n"), sign, size_bytes, tag);
      if (buffer_.size() >= flush_bytes) flush();
    }
  }

  void write_time() {
    if (written_time_ == now_) return;
    written_time_ = now_;
    fmt::format_to(fmt::appender(buffer_), "# {}.{:06}\n", now_.count() / 1'000'000,
                   now_.count() % 1'000'000);
  }

  const std::string& tag_of(RowId row) {
    if (index_of(row) >= tags_.size()) tags_.resize(index_of(row) + 1);
    std::string& tag = tags_[index_of(row)];
    if (tag.empty()) tag = printable(selection_.row_name(row));
    if (tag.empty()) tag.push_back('?');
    return tag;
  }

  void flush() {
    out_.write(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
    buffer_.clear();
  }

  Selection& selection_;
  std::ostream& out_;
  fmt::memory_buffer buffer_;
  std::vector<std::string> tags_;  ///< By row; empty until used.
  bool in_window_ = false;
  Duration now_{};
  std::optional<Duration> written_time_;
};

}  // namespace

void write_nit(const OutputJob& job, std::ostream& out) {
  require_view(job, "nit", {View::heap, View::mapped, View::pools});
  Selection selection(job.analysis.workspace(), job.query);
  NitWriter writer(selection, out);
  replay(selection, writer);
  writer.finish();
}

}  // namespace memlog
