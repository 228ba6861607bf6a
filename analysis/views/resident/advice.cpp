#include "views/resident/advice.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>

#include "base/units.h"
#include "views/parts/usage.h"
#include "views/resident/parts.h"

namespace memlog {
namespace {

using Kind = ResidentAdvice::Kind;

/// About what glibc adds to a small block, as a header and by rounding.
constexpr double overhead_bytes = 16;
constexpr size_t most_moves = 3;

struct Trimming {
  std::string_view allocator;
  std::string_view how;
};

constexpr auto trimmings = std::to_array<Trimming>({
    {"glibc", "call malloc_trim(0) after the work that frees them"},
    {"jemalloc", "run with MALLOC_CONF=dirty_decay_ms:0, or purge with mallctl(\"arena.4096.purge\")"},
    {"tcmalloc", "call MallocExtension_ReleaseFreeMemory() after the work that frees them"},
    {"mimalloc", "run with MIMALLOC_PURGE_DELAY=0 (before version 2.1, MIMALLOC_DECOMMIT_DELAY=0)"},
});

class Adviser {
 public:
  Adviser(const ProcessSplit& split, const std::string& allocator, const HeapHistory* history)
      : split_(split), parts_(split.parts()), allocator_(allocator), history_(history) {
    uint64_t rss_bytes = 0;
    for (const ResidentPartKind& part : resident_parts) rss_bytes += parts_.*part.member;
    notable_bytes_ = std::max<uint64_t>(rss_bytes / 10, 2 << 20);
  }

  std::vector<ResidentAdvice> advise(const RowIndex& rows, const ShownNames& names) {
    advise_moves(rows, names);
    advise_trimming();
    if (allocator_ == "glibc" && history_ != nullptr) {
      advise_arenas();
      advise_allocator();
    }
    return std::move(advice_);
  }

 private:
  void advise_moves(const RowIndex& rows, const ShownNames& names) {
    std::map<RowId, ProcessSplit::Tally> sums;
    for (const ProcessSplit::Tally& tally : split_.tallies) {
      // Every block pins its header and its padding, and moving it would not change that.
      const double dense_bytes =
          static_cast<double>(tally.usage.resident_bytes) + 4 * overhead_bytes * tally.blocks;
      if (static_cast<double>(tally.usage.pinned_bytes) <= dense_bytes) continue;
      if (lies_among_other_sizes(tally)) separable_bytes_ += tally.usage.pinned_bytes;
      ProcessSplit::Tally& sum = sums[tally.row];
      sum.row = tally.row;
      sum.blocks += tally.blocks;
      sum.bytes += tally.bytes;
      sum.usage.pinned_bytes += tally.usage.pinned_bytes;
    }
    std::vector<ProcessSplit::Tally> sparse;
    for (const auto& [row, sum] : sums) {
      if (sum.usage.pinned_bytes >= notable_bytes_) sparse.push_back(sum);
    }
    std::ranges::stable_sort(sparse, std::greater{}, [](const auto& sum) { return sum.usage.pinned_bytes; });
    sparse.resize(std::min(sparse.size(), most_moves));
    for (const ProcessSplit::Tally& sum : sparse) {
      const std::string name = rows.name(sum.row);
      const std::string shown_name = names.of(name);
      advice_.push_back(
          {Kind::move, name, sum.usage.pinned_bytes,
           fmt::format("{} pins {} with {} in {}, which outlived the blocks around them. Keep them together: "
                       "take them from a pool of their own, or copy those that last into one.",
                       shown_name.empty() ? name : shown_name, format_bytes(sum.usage.pinned_bytes),
                       format_bytes(sum.bytes), format_count_of(whole_count(sum.blocks), "block"))});
    }
  }

  /// True if too little was ever allocated in about their size to have filled the gaps around them.
  [[nodiscard]] bool lies_among_other_sizes(const ProcessSplit::Tally& tally) const {
    if (history_ == nullptr) return false;
    const uint64_t mean_bytes = whole_count(static_cast<double>(tally.bytes) / tally.blocks);
    const auto size = std::ranges::lower_bound(history_->sizes, mean_bytes, {}, &SizeClass::up_to_bytes);
    if (size == history_->sizes.end()) return false;
    const double like_bytes =
        static_cast<double>(size->allocated_bytes) + overhead_bytes * static_cast<double>(size->allocations);
    return like_bytes < static_cast<double>(tally.usage.pinned_bytes) / 2;
  }

  void advise_trimming() {
    // What is freed lazily has been given back already.
    const uint64_t size_bytes =
        split_.trimmable_bytes - std::min(split_.trimmable_bytes, split_.lazily_freed_bytes);
    const auto* trimming = std::ranges::find(trimmings, allocator_, &Trimming::allocator);
    if (size_bytes >= notable_bytes_ && trimming != trimmings.end()) {
      advice_.push_back({Kind::trim, "", size_bytes,
                         fmt::format("Trimming would give back up to {} of free pages: {}.",
                                     format_bytes(size_bytes), trimming->how)});
    }
    if (split_.arena_top_bytes < notable_bytes_) return;
    advice_.push_back(
        {Kind::trim, "", split_.arena_top_bytes,
         fmt::format("{} is free at the top of threads' arenas, where malloc_trim leaves it. To have "
                     "glibc trim as it frees, run with "
                     "GLIBC_TUNABLES=glibc.malloc.mxfast=0:glibc.malloc.trim_threshold=131072.",
                     format_bytes(split_.arena_top_bytes))});
  }

  /// One arena would still have had to hold the peak. Only what the arenas hold beyond it is their doing.
  void advise_arenas() {
    double blocks = 0;
    double bytes = 1;
    for (const SizeClass& size : history_->sizes) {
      blocks += static_cast<double>(size.allocations);
      bytes += static_cast<double>(size.allocated_bytes);
    }
    const uint64_t needed_bytes =
        whole_count(static_cast<double>(history_->peak_bytes) * (1 + overhead_bytes * blocks / bytes));
    const uint64_t held_bytes = parts_.live + parts_.pinned + parts_.free;
    if (split_.arenas < 3 || held_bytes < needed_bytes || held_bytes - needed_bytes < 2 * notable_bytes_)
      return;
    advice_.push_back(
        {Kind::arenas, "", held_bytes - needed_bytes,
         fmt::format("glibc's {} arenas hold {}, though the heap never passed {}: what is free in one is "
                     "of no use to the others. MALLOC_ARENA_MAX=1 would save up to {}, and make threads "
                     "wait for each other in malloc.",
                     split_.arenas, format_bytes(held_bytes), format_bytes(history_->peak_bytes),
                     format_bytes(held_bytes - needed_bytes))});
  }

  void advise_allocator() {
    if (separable_bytes_ < notable_bytes_) return;
    advice_.push_back(
        {Kind::allocator, "", separable_bytes_,
         fmt::format("{} is pinned by blocks that lie among blocks of other sizes. An allocator that "
                     "keeps sizes apart would not pin it: try LD_PRELOAD=libjemalloc.so.2 "
                     "MALLOC_CONF=dirty_decay_ms:0.",
                     format_bytes(separable_bytes_))});
  }

  const ProcessSplit& split_;
  ResidentParts parts_;
  const std::string& allocator_;
  const HeapHistory* history_;
  uint64_t notable_bytes_ = 0;
  uint64_t separable_bytes_ = 0;
  std::vector<ResidentAdvice> advice_;
};

}  // namespace

std::vector<ResidentAdvice> advise(const ProcessSplit& split, const std::string& allocator,
                                   const RowIndex& rows, const ShownNames& names,
                                   const HeapHistory* history) {
  if (!split.knows_blocks) return {};
  return Adviser(split, allocator, history).advise(rows, names);
}

}  // namespace memlog
