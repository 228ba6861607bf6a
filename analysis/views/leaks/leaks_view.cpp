#include "views/leaks/leaks_view.h"

#include <algorithm>
#include <bit>
#include <map>
#include <numeric>
#include <utility>

#include "replay/live_heap.h"
#include "views/leaks/verdicts.h"
#include "views/parts/birth.h"
#include "views/parts/charts.h"
#include "views/parts/filter.h"
#include "views/parts/row_details.h"
#include "views/parts/shown_names.h"
#include "views/parts/size_classes.h"
#include "views/parts/snapshots.h"
#include "views/parts/totals.h"

namespace memlog {
namespace {

/// A row grows steadily if it gains in most eighths of a process's time in the window, up to the end.
constexpr int eighths = 8;
constexpr int steady_eighths = 6;
constexpr unsigned last_two_eighths = 0b1100'0000;

struct Survivor {
  Block block;
  RowId row{};
  Duration born{};
  Duration age{};  ///< At its process's end.
  bool in_window = false;
  unsigned eighth = 0;  ///< A bit, or none.
  Fate fate = Fate::reachable;
  /// Only if it stands for several blocks, which `block` then sums and `age` is the oldest of.
  const PastFact* remnant = nullptr;
};

class Tally {
 public:
  void add(const Survivor& survivor) {
    const Block& block = survivor.block;
    blocks_ += block.count;
    bytes_ += block.bytes;
    if (survivor.in_window) {
      new_blocks_ += block.count;
      new_bytes_ += block.bytes;
    }
    if (survivor.fate != Fate::reachable) add_lost(survivor.fate, block.bytes);
    oldest_age_ = std::max(oldest_age_, survivor.age);
    age_sum_ns_ += survivor.remnant != nullptr
                       ? survivor.remnant->block.count * survivor.remnant->as<past::Remnant>()->age_sum_ns
                       : block.count * static_cast<double>(survivor.age.count());
    // Many short processes that each keep a block are not one that grows.
    if (std::exchange(process_, block.process) != block.process) eighths_ = 0;
    eighths_ |= survivor.eighth;
    grows_steadily_ |= std::popcount(eighths_) >= steady_eighths && (eighths_ & last_two_eighths) != 0;
  }

  [[nodiscard]] Usage usage() const {
    return {.allocations = whole_count(new_blocks_),
            .allocated_bytes = new_bytes_,
            .peak_bytes = bytes_,
            .bytes_at_peak = bytes_,
            .live_bytes = bytes_,
            .live_blocks = whole_count(blocks_),
            .growth_bytes = static_cast<int64_t>(new_bytes_),
            .start_bytes = bytes_ - new_bytes_,
            .unreachable = lost_};
  }

  [[nodiscard]] LeakDetail detail() const {
    const Duration mean_age(whole_count(blocks_ > 0 ? age_sum_ns_ / blocks_ : 0));
    return {oldest_age_, std::min(mean_age, oldest_age_), grows_steadily_};
  }

 private:
  void add_lost(Fate fate, uint64_t bytes) {
    lost_.bytes += bytes;
    ++lost_.blocks;
    if (fate == Fate::on_cycle) lost_.cycle_bytes += bytes;
    if (fate != Fate::direct) return;
    lost_.direct_bytes += bytes;
    ++lost_.direct_blocks;
  }

  Unreachable lost_;
  double blocks_ = 0;
  double new_blocks_ = 0;
  uint64_t bytes_ = 0;
  uint64_t new_bytes_ = 0;
  Duration oldest_age_{};
  double age_sum_ns_ = 0;
  ProcessId process_{};
  unsigned eighths_ = 0;
  bool grows_steadily_ = false;
};

/// A survivor from before the window is live, and is not among its allocations.
void add_to(Variance& variance, const Survivor& survivor) {
  Variance one;
  one.add(survivor.remnant != nullptr ? survivor.remnant->block : survivor.block, true);
  if (survivor.remnant != nullptr) one *= static_cast<double>(survivor.remnant->as<past::Remnant>()->copies);
  if (!survivor.in_window) one.open_window();
  variance += one;
}

using VerdictsByProcess = std::map<ProcessId, Verdicts>;

class LeaksBuilder {
 public:
  LeaksBuilder(const ViewContext& context, const LiveHeap& heap, VerdictsByProcess& verdicts, Report& report)
      : context_(context),
        heap_(heap),
        verdicts_(verdicts),
        report_(report),
        index_(context),
        stacks_(context) {}

  /// The timelines have this many steps.
  void build(size_t steps) {
    count();
    describe_reachability();
    std::vector<Usage> usages;
    for (const Tally& row : rows_) usages.push_back(row.usage());
    Ranking ranking = rank_rows(usages, index_, context_.query);
    if (context_.question.room) {
      ranking.fit(*context_.question.room, steps,
                  [&](RowId row) { return std::min<size_t>(steps, usages[index_of(row)].live_blocks); });
    }
    list_rows(ranking, usages, index_, report_);
    name_callers();
    for (size_t i = 0; i < ranking.shown.size(); ++i)
      report_.rows[i].leak = rows_[index_of(ranking.shown[i])].detail();
    for (size_t i = 0; i < ranking.folded.size(); ++i) {
      report_.other_rows[i].leak = rows_[index_of(ranking.folded[i])].detail();
    }
    if (report_.sample_bytes != 0) fill_errors(ranking, variances_, report_);
    if (context_.query.stacks_per_row != 0) {
      stacks_.fill(
          ranking, index_, [&](uint32_t index) { return describe_stack(index); }, report_);
    }
    report_.total.usage.peak_bytes = report_.total.usage.live_bytes;
    draw(ranking, steps);
  }

 private:
  /// Blocks that are live at an exec are no leaks unless they were lost: nothing is expected to be freed
  /// before one.
  void for_each_survivor(const std::function<void(const Survivor&)>& on_leak,
                         const std::function<void(const Block&)>& on_suppressed) {
    const Catalog& catalog = context_.catalog;
    for (size_t index = 0; index < catalog.processes.size(); ++index) {
      const auto process = static_cast<ProcessId>(index);
      if (!context_.filter.keeps_process(process)) continue;
      const ProcessHistory life = heap_.history(process);
      const Duration end = life.end.value_or(report_.duration);
      const Duration watched_from = std::max(life.start, report_.from);
      const Duration eighth = (std::min(end, report_.to) - watched_from) / eighths + Duration(1);
      const auto judged = verdicts_.find(process);
      Verdicts* verdicts = judged != verdicts_.end() ? &judged->second : nullptr;
      if (verdicts != nullptr) verdicts->rewind();
      const bool ends_in_exec = catalog.processes[process].ended == Ending::exec;
      const bool is_one_process = catalog.processes[process].merged_count == 0;
      const auto visit = [&](const Block& block, const PastFact* remnant) {
        if (block.birth == birth::after_window || !context_.filter.keeps(MemoryKind::heap, block)) return;
        const auto [fate, type] = verdicts != nullptr ? verdicts->take(block) : Verdicts::Verdict{};
        if (fate == Fate::hidden || (ends_in_exec && fate == Fate::reachable) || is_suppressed(block.site))
          return on_suppressed(block);
        Survivor survivor{block, type.empty() ? index_.row_of(block) : index_.row_named(type),
                          std::max(birth::time_of(block.birth), life.start)};
        survivor.fate = fate;
        survivor.age = std::max(end - survivor.born, Duration{});
        survivor.in_window = birth::is_in_window(block.birth);
        if (remnant != nullptr) {
          survivor.remnant = remnant;
          survivor.born = remnant->as<past::Remnant>()->last_born;
          survivor.age = remnant->as<past::Remnant>()->oldest_age;
        }
        if (survivor.in_window && block.bytes != 0 && eighth > Duration{} && is_one_process) {
          survivor.eighth =
              1U << std::clamp<int64_t>((survivor.born - watched_from) / eighth, 0, eighths - 1);
        }
        on_leak(survivor);
      };
      heap_.for_each_block(process, MemoryKind::heap,
                           [&](uint64_t /*address*/, const Block& block) { visit(block, nullptr); });
      for (const PastFact& remnant : heap_.remnants_of(process)) visit(all_copies(remnant), &remnant);
    }
  }

  bool is_suppressed(SiteId site) {
    std::optional<bool>& verdict = grown_to(suppressed_sites_, index_of(site));
    if (!verdict) verdict = context_.attributor.is_suppressed(site);
    return *verdict;
  }

  void count() {
    Tally total;
    Variance total_variance;
    SizeClasses sizes;
    double suppressed_blocks = 0;
    Duration last_born = report_.from;
    const auto on_leak = [&](const Survivor& survivor) {
      const Block& block = survivor.block;
      total.add(survivor);
      if (leakers_.empty() || leakers_.back() != block.process) leakers_.push_back(block.process);
      grown_to(bytes_by_site_, index_of(block.site)) += block.bytes;
      grown_to(rows_, index_of(survivor.row)).add(survivor);
      if (context_.query.stacks_per_row != 0)
        grown_to(stack_tallies_, stacks_.index_of_stack(survivor.row, block.site)).add(survivor);
      if (block.sampled) {
        add_to(grown_to(variances_, index_of(survivor.row)), survivor);
        add_to(total_variance, survivor);
      }
      // A person sets the sizes against the table, which has the blocks from before the window too.
      if (survivor.in_window || context_.question.is_for_people) sizes.add(block);
      if (block.bytes != 0) last_born = std::max(last_born, survivor.born);
    };
    for_each_survivor(on_leak, [&](const Block& block) {
      suppressed_blocks += block.count;
      report_.suppressed_bytes += block.bytes;
    });
    report_.suppressed_blocks = whole_count(suppressed_blocks);
    report_.sizes = sizes.classes();
    report_.total.peak_time = last_born;
    report_.total.leak = total.detail();
    if (report_.sample_bytes != 0) report_.total.error = total_variance.error();
  }

  void describe_reachability() {
    if (verdicts_.empty()) return;
    Reachability& reachability = report_.reachability.emplace();
    for (const auto& [process, verdicts] : verdicts_) verdicts.describe(reachability);
    merge_cycles(reachability.cycles);
    for (const ProcessId process : leakers_)
      reachability.unjudged_processes +=
          verdicts_.contains(process) ? 0
                                      : static_cast<uint32_t>(std::clamp<uint64_t>(
                                            context_.catalog.processes[process].merged_count, 1, UINT32_MAX));
  }

  void name_callers() {
    ShownNames names;
    for (size_t site = 0; site < bytes_by_site_.size(); ++site) {
      if (bytes_by_site_[site] != 0)
        names.add(context_.attributor, static_cast<SiteId>(site), context_.query.by, bytes_by_site_[site]);
    }
    names.fill(report_);
    if (!report_.reachability) return;
    for (LostCycle& cycle : report_.reachability->cycles) {
      for (CycleMember& member : cycle.members) member.shown_tag = names.of(member.tag);
    }
  }

  [[nodiscard]] StackUsage describe_stack(uint32_t index) const {
    StackUsage stack;
    stack.usage = stack_tallies_[index].usage();
    const LeakDetail detail = stack_tallies_[index].detail();
    stack.oldest_age = detail.oldest_age;
    if (detail.grows_steadily && context_.question.is_for_people)
      stack.usage.steady_growth_bytes = stack.usage.allocated_bytes;
    return stack;
  }

  /// Timelines and `other` need a second look at the survivors, now that the rows shown are known. There are
  /// none along the events: a block remembers its time and not its place among them.
  void draw(const Ranking& ranking, size_t steps) {
    check_timeline_size(report_.interval, steps, ranking.shown.size());
    const std::vector<uint32_t> places = ranking.places(rows_.size());
    for (Row& row : report_.rows) row.timeline.assign(steps, 0);

    std::vector<StackUsage*> charted(stack_tallies_.size());
    for (const auto& [index, stack] : stacks_.charted()) (charted[index] = stack)->timeline.assign(steps, 0);

    Tally other;
    const auto on_leak = [&](const Survivor& survivor) {
      const size_t place = places[index_of(survivor.row)];
      if (place == report_.rows.size()) return;
      if (place == ranking.shown.size()) other.add(survivor);
      const auto step = static_cast<size_t>(std::clamp<int64_t>(
          (survivor.born - report_.from) / report_.interval, 0, static_cast<int64_t>(steps) - 1));
      report_.rows[place].timeline[step] += survivor.block.bytes;
      if (stacks_.charted().empty()) return;
      if (StackUsage* stack = charted[stacks_.index_of_stack(survivor.row, survivor.block.site)])
        stack->timeline[step] += survivor.block.bytes;
    };
    for_each_survivor(on_leak, [](const Block&) {});
    for (const auto& [index, stack] : stacks_.charted())
      std::partial_sum(stack->timeline.begin(), stack->timeline.end(), stack->timeline.begin());
    if (!ranking.folded.empty()) {
      report_.rows.back().usage.peak_bytes = report_.rows.back().usage.live_bytes;
      report_.rows.back().leak = other.detail();
    }

    Total& total = report_.total;
    total.timeline.assign(steps, 0);
    for (Row& row : report_.rows) {
      std::partial_sum(row.timeline.begin(), row.timeline.end(), row.timeline.begin());
      std::ranges::transform(total.timeline, row.timeline, total.timeline.begin(), std::plus());
    }
    total.step_peaks = total.timeline;
  }

  const ViewContext& context_;
  const LiveHeap& heap_;
  VerdictsByProcess& verdicts_;
  Report& report_;
  RowIndex index_;
  std::vector<Tally> rows_;
  std::vector<Variance> variances_;
  std::vector<uint64_t> bytes_by_site_;
  RowStacks stacks_;
  std::vector<Tally> stack_tallies_;
  std::vector<std::optional<bool>> suppressed_sites_;
  std::vector<ProcessId> leakers_;  ///< Those that have survivors.
};

class LeaksView final : public ViewBuilder {
 public:
  explicit LeaksView(const ViewContext& context) : context_(context) {}

  void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) override {
    if (!context_.snapshots.shows(*snapshot, View::leaks)) return;
    verdicts_.erase(snapshot->process);
    if (!snapshot->has_all_words()) return;
    verdicts_.try_emplace(snapshot->process, context_, *context_.snapshots.graph(*snapshot, heap),
                          (snapshot->gaps & format::gap_unknown_blocks) != 0);
  }

  void fill(const LiveHeap& heap, Totals& totals, Report& report) override {
    LeaksBuilder(context_, heap, verdicts_, report).build(totals.describe_steps(report));
  }

 private:
  ViewContext context_;
  VerdictsByProcess verdicts_;
};

}  // namespace

std::unique_ptr<ViewBuilder> make_leaks_view(const ViewContext& context) {
  return std::make_unique<LeaksView>(context);
}

}  // namespace memlog
