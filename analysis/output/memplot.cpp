// The CSV that Nit's memplot makes of a log: for each slice of time, a line for each top tag and for `other`.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "base/escape.h"
#include "base/units.h"
#include "output/export_support.h"
#include "output/formats.h"
#include "views/parts/row_index.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr Duration default_slice = std::chrono::milliseconds(100);
constexpr size_t default_top = 10;
constexpr int64_t max_slices = 1'000'000;

/// Hears what memplot would. It counts every free, whether or not the log has the allocation.
class Counter : public virtual Listener {
 public:
  explicit Counter(const ViewContext& context) : rows_(context) {}

  void on_changes(MemoryKind /*kind*/, BlockChanges changes) final {
    for (const BlockChange& change : changes) count(rows_.row_of(change), change, change.is_free() ? -1 : 1);
  }
  void on_unmatched_block(const BlockChange& claim, StrayFree /*cause*/) final {
    count(rows_.row_of(claim), claim, -1);
  }

 protected:
  [[nodiscard]] const RowIndex& rows() const { return rows_; }

 private:
  virtual void count(RowId row, const Block& block, int sign) = 0;

  RowIndex rows_;
};

/// Unmatched frees have no bound but the log's length, so their sum could overflow.
void add_bytes(int64_t& sum, const Block& block, int sign) {
  if (__builtin_add_overflow(sum, sign * static_cast<int64_t>(block.bytes), &sum)) {
    throw Error("the log frees more than 8 EiB, which memplot's columns can't hold");
  }
}

/// memplot ranks tags by what they hold at the end. Its report has only the names of the rows that get lines,
/// the smallest first.
class TopTags final : public Counter, public ViewBuilder {
 public:
  explicit TopTags(const ViewContext& context)
      : Counter(context), top_(context.query.top.value_or(default_top)) {}

  void fill(const LiveHeap& /*heap*/, Totals& /*totals*/, Report& report) override {
    std::vector<RowId> ranked;
    for (size_t index = 0; index < net_bytes_.size(); ++index) {
      // A tag that is itself called `other` is left to that line.
      if (rows().name(static_cast<RowId>(index)) != "other") ranked.push_back(static_cast<RowId>(index));
    }
    std::ranges::sort(ranked, [&](RowId a, RowId b) {
      const int64_t a_bytes = net_bytes_[index_of(a)];
      const int64_t b_bytes = net_bytes_[index_of(b)];
      return a_bytes != b_bytes ? a_bytes > b_bytes : rows().precedes(a, b);
    });
    if (top_ != 0 && top_ < ranked.size()) ranked.resize(top_);
    std::ranges::reverse(ranked);
    for (const RowId row : ranked) report.rows.emplace_back().name = rows().name(row);
  }

 private:
  void count(RowId row, const Block& block, int sign) override {
    if (index_of(row) == net_bytes_.size()) net_bytes_.push_back(0);
    add_bytes(net_bytes_[index_of(row)], block, sign);
  }

  size_t top_;
  std::vector<int64_t> net_bytes_;  ///< By row.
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

class SliceWriter final : public Counter, public Sequel {
 public:
  SliceWriter(const ViewContext& context, const Report& top_tags, Duration slice, std::ostream& out)
      : Counter(context), slice_(slice), out_(out) {
    out_ << "time, class, acpt, asiz, dcpt, dsiz, cpttot, siztot\n";
    for (const Row& row : top_tags.rows) {
      line_of_name_[row.name] = lines_.size();
      lines_.push_back({class_field(row.name)});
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

  void finish() override {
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

  void count(RowId row, const Block& block, int sign) override {
    if (index_of(row) == line_of_row_.size()) {
      const auto own = line_of_name_.find(rows().name(row));
      line_of_row_.push_back(own != line_of_name_.end() ? own->second : lines_.size() - 1);
    }
    Line& line = lines_[line_of_row_[index_of(row)]];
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
  std::map<std::string, size_t> line_of_name_;
  std::vector<size_t> line_of_row_;
  std::vector<Line> lines_;
  bool in_window_ = false;
  Duration start_{};
};

}  // namespace

std::vector<Question> ask_for_memplot(const Query& query) {
  const MakeBuilder rank = [](const ViewContext& context) -> std::unique_ptr<ViewBuilder> {
    return std::make_unique<TopTags>(context);
  };
  return {{.query = query, .most_replayed_events = 0, .needs_timelines = false},
          {.query = query, .make_builder = rank}};
}

std::unique_ptr<Sequel> transcribe_memplot(const OutputJob& job, const ViewContext& context,
                                           std::ostream& out) {
  require_view(job, "memplot", shows_events);
  const Duration slice = job.query.interval.value_or(default_slice);
  const Duration window = job.report.to - job.report.from;
  if (window / slice > max_slices) {
    throw Error(fmt::format("{} in slices of {} is more than {} slices: give a wider --interval",
                            format_duration(window), format_duration(slice), format_count(max_slices)));
  }
  return std::make_unique<SliceWriter>(context, job.answers.back()->report, slice, out);
}

}  // namespace memlog
