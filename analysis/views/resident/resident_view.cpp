#include "views/resident/resident_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "base/units.h"
#include "views/parts/row_details.h"
#include "views/parts/shown_names.h"
#include "views/parts/snapshots.h"
#include "views/parts/totals.h"
#include "views/resident/advice.h"
#include "views/resident/parts.h"
#include "views/resident/process_split.h"

namespace memlog {
namespace {

using Splits = std::map<ProcessId, ProcessSplit>;

constexpr size_t most_places_per_part = 10;
constexpr size_t most_advice = 8;
/// Less than this is not worth a sentence.
constexpr uint64_t notable_bytes = 1 << 20;

void add_bounded(uint64_t& sum, uint64_t more) { sum += std::min<uint64_t>(more, INT64_MAX - sum); }

uint64_t sum_of(const Splits& splits, uint64_t ProcessSplit::*figure) {
  uint64_t sum = 0;
  for (const auto& [process, split] : splits) add_bounded(sum, split.*figure);
  return sum;
}

std::string program_of(const ProcessInfo& process) {
  return process.command.empty() ? "" : std::string(file_name_of(process.command.front()));
}

/// Each part's largest, and then the sum of its others.
std::vector<ResidentPlace> places_of(const Splits& splits) {
  std::map<ProcessSplit::Place, uint64_t> sums;
  for (const auto& [process, split] : splits) {
    for (const auto& [place, size_bytes] : split.places) {
      if (!place.second.empty()) add_bounded(sums[place], size_bytes);
    }
  }
  std::map<ResidentPart, std::vector<ResidentPlace>> by_part;
  for (const auto& [place, size_bytes] : sums)
    by_part[place.first].push_back({place.first, place.second, size_bytes});
  std::vector<ResidentPlace> places;
  for (auto& [part, own] : by_part) {
    std::ranges::stable_sort(own, std::greater{}, &ResidentPlace::size_bytes);
    if (own.size() > most_places_per_part + 1) {
      ResidentPlace rest{part, format_count(own.size() - most_places_per_part) + " more"};
      for (; own.size() > most_places_per_part; own.pop_back())
        add_bounded(rest.size_bytes, own.back().size_bytes);
      own.push_back(std::move(rest));
    }
    places.insert(places.end(), own.begin(), own.end());
  }
  return places;
}

class ResidentView final : public ViewBuilder {
 public:
  explicit ResidentView(const ViewContext& context) : context_(context), index_(context) {}

  void on_rss(ProcessId process, uint64_t size_bytes) override {
    const ProcessInfo& info = context_.catalog.processes[process];
    if (info.forked || info.attached) first_rss_bytes_.try_emplace(process, size_bytes);
  }

  void on_recording(ProcessId process, bool on) override {
    if (!on) paused_.insert(process);
  }

  void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) override {
    if (!context_.snapshots.shows(*snapshot, View::resident)) return;
    const ProcessId process = snapshot->process;
    std::optional<ProcessSplit> split =
        split_process(context_, *snapshot, heap, index_, most_hidden_bytes(process));
    splits_.erase(process);
    unlisted_.erase(process);
    if (split) {
      splits_.emplace(process, std::move(*split));
    } else {
      unlisted_.insert(process);
    }
  }

  void fill(const LiveHeap& /*heap*/, Totals& totals, Report& report) override {
    totals.describe_steps(report);
    if (!unlisted_.empty()) {
      report.snapshot_notes.push_back(fmt::format(
          "The snapshot of {} has no whole list of resident pages, and is left out. The tracer reads "
          "that from /proc, which a sandbox may hide.",
          format_count_of(unlisted_.size(), "process", "processes")));
    }
    if (splits_.empty()) return;
    index_.forget_names();
    ShownNames names;
    for (const auto& [process, split] : splits_) {
      for (const ProcessSplit::Tally& tally : split.tallies)
        names.add(context_.attributor, tally.site, context_.query.by, tally.bytes);
    }
    fill_rows(report);
    names.fill(report);
    Residency& residency = report.residency.emplace();
    fill_parts(residency);
    residency.places = places_of(splits_);
    residency.advice = advice(totals, report, names);
    residency.limits = limits(report);
  }

 private:
  /// The blocks from before a fork or an attachment can't have been more than was resident then.
  [[nodiscard]] std::optional<uint64_t> most_hidden_bytes(ProcessId process) const {
    const auto first = first_rss_bytes_.find(process);
    if (first == first_rss_bytes_.end() || paused_.contains(process)) return std::nullopt;
    return first->second;
  }

  void fill_rows(Report& report) {
    RowStacks stacks(context_);
    std::vector<Usage> usages(index_.size());
    std::vector<Usage> stack_usages;
    for (const auto& [process, split] : splits_) {
      for (const ProcessSplit::Tally& tally : split.tallies) {
        const Usage usage{
            .live_bytes = tally.bytes, .live_blocks = whole_count(tally.blocks), .resident = tally.usage};
        add_usage(usages[index_of(tally.row)], usage);
        if (context_.query.stacks_per_row == 0) continue;
        const uint32_t stack = stacks.index_of_stack(tally.row, tally.site);
        stack_usages.resize(std::max<size_t>(stack_usages.size(), stack + 1));
        add_usage(stack_usages[stack], usage);
      }
    }
    const Ranking ranking = rank_rows(usages, index_, context_.query);
    list_rows(ranking, usages, index_, report);
    if (context_.query.stacks_per_row == 0) return;
    const auto describe = [&](uint32_t index) {
      StackUsage stack;
      stack.usage = stack_usages[index];
      return stack;
    };
    stacks.fill(ranking, index_, describe, report);
  }

  void fill_parts(Residency& residency) const {
    for (const auto& [process, split] : splits_) {
      const ProcessInfo& info = context_.catalog.processes[process];
      ResidentProcess own{info.pid, program_of(info), 0, split.parts(), split.knows_blocks};
      for (const ResidentPartKind& part : resident_parts) {
        own.rss_bytes += own.parts.*part.member;
        add_bounded(residency.parts.*part.member, own.parts.*part.member);
      }
      add_bounded(residency.rss_bytes, own.rss_bytes);
      residency.arenas = std::max(residency.arenas, split.arenas);
      residency.processes.push_back(std::move(own));
    }
    std::ranges::stable_sort(residency.processes, std::greater{}, &ResidentProcess::rss_bytes);
    residency.swapped_bytes = sum_of(splits_, &ProcessSplit::swapped_bytes);
    residency.lazily_freed_bytes = sum_of(splits_, &ProcessSplit::lazily_freed_bytes);
    residency.huge_page_bytes = sum_of(splits_, &ProcessSplit::huge_page_bytes);
  }

  [[nodiscard]] std::vector<ResidentAdvice> advice(const Totals& totals, const Report& report,
                                                   const ShownNames& names) const {
    const Query& query = context_.query;
    const bool sees_history =
        query.tags.empty() && query.threads.empty() && !query.from && !report.lost_events;
    HeapHistory history{0, totals.sizes()};
    std::vector<std::pair<ResidentAdvice, const ProcessInfo*>> all;
    for (const auto& [process, split] : splits_) {
      Process described;
      totals.describe_process(process, described);
      history.peak_bytes = described.peak_bytes;
      const ProcessInfo& info = context_.catalog.processes[process];
      for (ResidentAdvice& one :
           advise(split, info.allocator, index_, names, sees_history ? &history : nullptr))
        all.emplace_back(std::move(one), &info);
    }
    std::ranges::stable_sort(all, std::greater{}, [](const auto& one) { return one.first.size_bytes; });
    // A server's workers would all be told the same.
    std::map<std::tuple<ResidentAdvice::Kind, std::string, std::string>, const ProcessInfo*> first_told;
    std::vector<ResidentAdvice> kept;
    for (auto& [one, info] : all) {
      const std::string program = program_of(*info);
      if (first_told.try_emplace({one.kind, one.row, program}, info).first->second != info) continue;
      if (splits_.size() > 1) one.text = fmt::format("{} ({}): {}", program, info->pid, one.text);
      if (kept.size() < most_advice) kept.push_back(std::move(one));
    }
    return kept;
  }

  [[nodiscard]] std::vector<std::string> limits(const Report& report) const {
    std::vector<std::string> sentences;
    const auto unknown =
        std::ranges::count_if(splits_, [](const auto& entry) { return !entry.second.knows_blocks; });
    if (report.sample_bytes != 0) {
      sentences.emplace_back(
          "Under sampling, live is an estimate, and pinned and free can't be known: their pages count as "
          "other. "
          "Run without sampling to have them.");
    } else if (unknown != 0) {
      sentences.push_back(fmt::format(
          "The log lacks {} blocks from before a fork or an attachment, or from a pause. So live is only the "
          "later "
          "blocks, and pinned and free can't be known: their pages count as other.",
          splits_.size() == 1 ? "the"
                              : format_count_of(static_cast<uint64_t>(unknown), "process's", "processes'")));
    }
    const auto say = [&](uint64_t ProcessSplit::*figure, fmt::format_string<std::string> sentence) {
      if (const uint64_t size_bytes = sum_of(splits_, figure); size_bytes >= notable_bytes)
        sentences.push_back(fmt::format(sentence, format_bytes(size_bytes)));
    };
    say(&ProcessSplit::hidden_bytes,
        "Up to {} of pinned and free may be blocks from before a fork or an attachment.");
    say(&ProcessSplit::swapped_bytes,
        "{} was swapped out. It is no part of RSS, and blocks there count as untouched.");
    say(&ProcessSplit::lazily_freed_bytes,
        "{} was freed lazily (MADV_FREE): the kernel takes it back when it needs it.");
    say(&ProcessSplit::huge_page_bytes,
        "{} is in transparent huge pages, where touching a byte makes all of its page resident.");
    say(&ProcessSplit::hugetlb_bytes, "{} is in hugetlb pages, which the kernel leaves out of RSS.");
    say(&ProcessSplit::unplaced_bytes,
        "{} of blocks lies in shared or hugetlb memory, and counts as neither resident nor untouched.");
    say(&ProcessSplit::unsure_bytes,
        "{} may be in the wrong part or row: pages that were only read could not be told from the rest.");
    if (splits_.size() > 1) {
      sentences.emplace_back(
          "Each process is as it was at its own snapshot, and a page that several share counts in each.");
    }
    return sentences;
  }

  ViewContext context_;
  RowIndex index_;
  Splits splits_;
  std::set<ProcessId> unlisted_;
  std::set<ProcessId> paused_;
  std::map<ProcessId, uint64_t> first_rss_bytes_;
};

}  // namespace

std::unique_ptr<ViewBuilder> make_resident_view(const ViewContext& context) {
  return std::make_unique<ResidentView>(context);
}

}  // namespace memlog
