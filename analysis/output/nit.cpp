// Nit's text log: `# MILLISECONDS`, `+<TAB>SIZE<TAB>TAG` for an allocation and `-<TAB>SIZE<TAB>TAG` for a
// free.
#include <fmt/compile.h>
#include <fmt/format.h>

#include <cmath>
#include <optional>

#include "base/escape.h"
#include "output/export_support.h"
#include "output/formats.h"
#include "views/parts/row_index.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr size_t flush_bytes = 1 << 16;
constexpr double max_lines_per_sample = 1 << 26;

class NitWriter final : public Sequel {
 public:
  NitWriter(const ViewContext& context, std::ostream& out) : rows_(context), out_(out) {}

  void on_window_open(Duration now) override {
    now_ = now;
    in_window_ = true;
  }
  void on_time(Duration now) override { now_ = now; }
  void on_changes(MemoryKind /*kind*/, BlockChanges changes) override {
    for (const BlockChange& change : changes) write_block(change.is_free() ? '-' : '+', change);
  }
  void on_unmatched_block(const BlockChange& claim, StrayFree /*cause*/) override { write_block('-', claim); }

  /// The last mark gives the run its duration, and keeps a log without events from being an empty file.
  void finish() override {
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
    const std::string& tag = tag_of(rows_.row_of(block));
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
    if (tag.empty()) tag = printable(rows_.name(row));
    if (tag.empty()) tag.push_back('?');
    return tag;
  }

  void flush() {
    out_.write(buffer_.data(), static_cast<std::streamsize>(buffer_.size()));
    buffer_.clear();
  }

  RowIndex rows_;
  std::ostream& out_;
  fmt::memory_buffer buffer_;
  std::vector<std::string> tags_;  ///< By row; empty until used.
  bool in_window_ = false;
  Duration now_{};
  std::optional<Duration> written_time_;
};

}  // namespace

std::unique_ptr<Sequel> transcribe_nit(const OutputJob& job, const ViewContext& context, std::ostream& out) {
  require_view(job, "nit", shows_events);
  return std::make_unique<NitWriter>(context, out);
}

}  // namespace memlog
