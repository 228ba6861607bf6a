// The CSV that Nit's memplot makes of a log: for each slice of time, a line for each top tag and for `other`.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include "base/escape.h"
#include "base/units.h"
#include "output/export_support.h"
#include "replay/replay.h"

namespace memlog {
namespace {

constexpr Duration default_slice = std::chrono::milliseconds(100);
constexpr size_t default_top = 10;
constexpr int64_t max_slices = 1'000'000;

/// Hears what memplot would. It counts every free, whether or not the log has the allocation.
class Ledger : public ReplayListener {
 public:
  void on_allocate(const Block& block) final { count(block, 1); }
  void on_free(const Block& block, ThreadId /*freed_by*/, bool /*temporary*/) final { count(block, -1); }
  void on_unmatched_block(const Block& block) final { count(block, -1); }

 private:
  virtual void count(const Block& block, int sign) = 0;
};

/// Unmatched frees have no bound but the log's length, so their sum could overflow.
void add_bytes(int64_t& sum, const Block& block, int sign) {
  if (__builtin_add_overflow(sum, sign * static_cast<int64_t>(block.bytes), &sum)) {
    throw Error("the log frees more than 8 EiB, which memplot's columns can't hold");
  }
}

/// memplot ranks tags by what they hold at the end, which takes a pass of its own.
class Ranking final : public Ledger {
 public:
  /// The smallest first. A tag that is itself called `other` is left to that line.
  [[nodiscard]] std::vector<RowId> largest(const Selection& selection, size_t top) const {
    std::vector<RowId> rows;
    for (const auto& [row, bytes] : net_bytes_) {
      if (selection.row_name(row) != "other") rows.push_back(row);
    }
    std::ranges::sort(rows, [&](RowId a, RowId b) {
      const int64_t a_bytes = net_bytes_.at(a);
      const int64_t b_bytes = net_bytes_.at(b);
      return a_bytes != b_bytes ? a_bytes > b_bytes : selection.row_precedes(a, b);
    });
    if (top != 0 && top < rows.size()) rows.resize(top);
    std::ranges::reverse(rows);
    return rows;
  }

 private:
  void count(const Block& block, int sign) override { add_bytes(net_bytes_[block.row], block, sign); }

  std::unordered_map<RowId, int64_t> net_bytes_;
};

/// As Nit prints a float: `0.0`, `100.0`, `0.25`.
std::string milliseconds_text(Duration time) {
  std::string text = fmt::format("{}.{:06}", time.count() / 1'000'000, time.count() % 1'000'000);
  while (text.ends_with('0') && !text.ends_with(".0")) text.pop_back();
  return text;
}

/// With the separator before it. A quote counts only at the very start of a field, so it gets no space.
std::string class_field(const std::string& tag) {
  const std::string field = csv_field(tag);
  return (field.starts_with('"') ? "," : ", ") + field;
}

class SliceWriter final : public Ledger {
 public:
  SliceWriter(const Selection& selection, const std::vector<RowId>& rows, Duration slice, std::ostream& out)
      : slice_(slice), out_(out), line_of_row_(selection.row_count(), rows.size()) {
    for (const RowId row : rows) {
      line_of_row_[index_of(row)] = lines_.size();
      lines_.push_back({class_field(selection.row_name(row))});
    }
    lines_.push_back({class_field("other")});
  }

  void on_window_open(Duration now) override {
    if (now > slice_) start_ = slice_ * ((now - Duration(1)) / slice_);
    for (Line& line : lines_) line.allocated = line.freed = {};
    in_window_ = true;
  }

  void on_time(Duration now) override {
    while (in_window_ && now - start_ > slice_) close_slice();
  }

  void finish() {
    if (in_window_) close_slice();
  }

 private:
  struct Amount {
    double count = 0;
    int64_t bytes = 0;

    void add(const Block& block, int sign) {
      count += sign * block.count;
      add_bytes(bytes, block, sign);
    }
  };

  struct Line {
    std::string class_field;
    Amount allocated{};
    Amount freed{};
    Amount net{};
  };

  void count(const Block& block, int sign) override {
    Line& line = lines_[line_of_row_[index_of(block.row)]];
    (sign > 0 ? line.allocated : line.freed).add(block, 1);
    line.net.add(block, sign);
  }

  void close_slice() {
    const std::string time = milliseconds_text(start_);
    for (Line& line : lines_) {
      out_ << time << line.class_field;
      for (const Amount& amount : {line.allocated, line.freed, line.net}) {
        out_ << fmt::format(", {}, {}", std::llround(amount.count), amount.bytes);
      }
      out_ << '\n';
      line.allocated = line.freed = {};
    }
    start_ += slice_;
  }

  Duration slice_;
  std::ostream& out_;
  std::vector<size_t> line_of_row_;
  std::vector<Line> lines_;
  bool in_window_ = false;
  Duration start_{};
};

}  // namespace

void write_memplot(const OutputJob& job, std::ostream& out) {
  require_view(job, "memplot", {View::heap, View::mapped, View::pools});
  const Duration slice = job.query.interval.value_or(default_slice);
  const Duration window = job.report.to - job.report.from;
  if (window / slice > max_slices) {
    throw Error(fmt::format("{} in slices of {} is more than {} slices: give a wider --interval",
                            format_duration(window), format_duration(slice), format_count(max_slices)));
  }
  Selection selection(job.analysis.workspace(), job.query);
  Ranking ranking;
  replay(selection, ranking);

  out << "time, class, acpt, asiz, dcpt, dsiz, cpttot, siztot\n";
  SliceWriter writer(selection, ranking.largest(selection, job.query.top.value_or(default_top)), slice, out);
  replay(selection, writer);
  writer.finish();
}

}  // namespace memlog
