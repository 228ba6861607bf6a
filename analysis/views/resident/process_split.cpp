#include "views/resident/process_split.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <set>

#include "replay/snapshot_parts.h"
#include "views/parts/filter.h"
#include "views/parts/usage.h"
#include "views/resident/block_pages.h"
#include "views/resident/page_list.h"
#include "views/resident/parts.h"

namespace memlog {
namespace {

using Part = ResidentPart;

bool is_shared_memory(std::string_view name) {
  const auto prefixes = {"/dev/zero", "/dev/shm/", "/SYSV", "/memfd:", "[anon_shmem:"};
  return std::ranges::any_of(prefixes, [&](const char* prefix) { return name.starts_with(prefix); });
}

/// A sampled block stands for others like it.
uint64_t scaled(uint64_t part_bytes, const Block& block) {
  if (part_bytes == block.size_bytes) return block.bytes;
  if (!block.sampled) return part_bytes;
  return std::min(whole_count(static_cast<double>(part_bytes) * block.count), block.bytes);
}

/// Takes the resident pages away kind by kind, so each is counted once: the first kind that fits has it.
class Splitter {
 public:
  Splitter(const ViewContext& context, const HeapSnapshot& snapshot, const LiveHeap& heap,
           const PageList& list, uint64_t page_bytes)
      : context_(context),
        snapshot_(snapshot),
        heap_(heap),
        list_(list),
        page_bytes_(page_bytes),
        resident_(list.resident.without(list.own)),
        blocks_(resident_, page_bytes) {}

  ProcessSplit split(RowIndex& rows, std::optional<uint64_t> most_hidden_bytes) {
    for_each_block(snapshot_, heap_, [&](uint64_t address, const Block& block) {
      blocks_.add(span_of(address, block.size_bytes));
    });
    held_ = blocks_.held();
    rest_ = resident_.without(held_);
    const uint64_t held_bytes = resident_.bytes() - rest_.bytes();
    const uint64_t pinned_bytes = std::min(blocks_.pinned_bytes(), held_bytes);
    add(Part::live, "", held_bytes - pinned_bytes);

    take_stacks();
    take_mapped();
    take_files();
    const uint64_t free_bytes = take_free();
    take_regions({RegionKind::loader}, Part::other, "the loader's records");
    take_regions({RegionKind::mapping}, Part::mapped, "mappings that the log lacks");
    for (const PageList::Mapping& mapping : list_.mappings) add_rest_of(mapping);

    if ((snapshot_.gaps & format::gap_unknown_blocks) != 0) {
      constexpr uint64_t tolerated_share = 10;
      split_.knows_blocks =
          most_hidden_bytes && *most_hidden_bytes <= (pinned_bytes + free_bytes) / tolerated_share;
      if (split_.knows_blocks) split_.hidden_bytes = *most_hidden_bytes;
    }
    if ((snapshot_.gaps & format::gap_sampled) != 0) split_.knows_blocks = false;
    const uint64_t estimated_bytes = tally_blocks(rows);
    if (split_.knows_blocks) {
      add(Part::pinned, "", pinned_bytes);
      add(Part::free, "", free_bytes);
    } else {
      const uint64_t unsampled_bytes = std::min(estimated_bytes, pinned_bytes + free_bytes);
      add(Part::live, "", unsampled_bytes);
      add(Part::other, "heap: free, or blocks that the log lacks",
          pinned_bytes + free_bytes - unsampled_bytes);
      split_.trimmable_bytes = split_.arena_top_bytes = 0;
    }
    split_.unsure_bytes = list_.unsure_bytes;
    return std::move(split_);
  }

 private:
  void add(Part part, std::string_view name, uint64_t size_bytes) {
    if (size_bytes != 0) split_.places[{part, std::string(name)}] += size_bytes;
  }

  /// Returns how much of it was resident and not yet taken.
  uint64_t take(std::vector<AddressSpan> spans) {
    const uint64_t before_bytes = rest_.bytes();
    rest_ = rest_.without(AddressSet(std::move(spans)));
    return before_bytes - rest_.bytes();
  }

  [[nodiscard]] std::vector<AddressSpan> regions(std::initializer_list<RegionKind> kinds) const {
    std::vector<AddressSpan> spans;
    for (const HeapSnapshot::Region& region : snapshot_.regions) {
      if (std::ranges::count(kinds, region.kind) != 0) spans.push_back({region.start, region.end});
    }
    return spans;
  }

  void take_regions(std::initializer_list<RegionKind> kinds, Part part, std::string_view name) {
    add(part, name, take(regions(kinds)));
  }

  void take_stacks() {
    take_regions({RegionKind::stack}, Part::stacks, "in use");
    take_regions({RegionKind::thread_locals}, Part::stacks, "thread-locals");
    take_regions({RegionKind::unused_stack}, Part::stacks, "left by deeper calls and ended threads");
  }

  void take_mapped() {
    std::vector<AddressSpan> spans;
    std::map<SiteId, uint64_t> bytes_by_site;
    heap_.for_each_mapped_range(snapshot_.process, [&](AddressSpan span, const Mapping& mapping) {
      AddressSpan pages = span_of(span.start, span.end - span.start, page_bytes_);
      if (!spans.empty()) pages.start = std::max(pages.start, spans.back().end);
      if (pages.start >= pages.end) return;
      bytes_by_site[mapping.site] += rest_.bytes_in(pages);
      spans.push_back(pages);
    });
    for (const auto& [site, size_bytes] : bytes_by_site) {
      if (size_bytes != 0) add(Part::mapped, context_.attributor.label(site, GroupBy::tag), size_bytes);
    }
    mapped_ = AddressSet(spans);
    take(std::move(spans));
  }

  void take_files() {
    std::vector<AddressSpan> spans;
    for (const PageList::Mapping& mapping : list_.mappings) {
      if (!mapping.name.starts_with('/')) continue;
      add(Part::files, file_name_of(mapping.name), rest_.bytes_in(mapping.span()));
      spans.push_back(mapping.span());
    }
    take(std::exchange(spans, {}));
    // What is left of a module is the variables that start as zeros.
    for (const HeapSnapshot::LoadedModule& module : snapshot_.modules) {
      AddressSpan pages = span_of(module.start, module.end - module.start, page_bytes_);
      if (!spans.empty()) pages.start = std::max(pages.start, spans.back().end);
      if (pages.start >= pages.end) continue;
      const std::string_view name = file_name_of(context_.catalog.modules[module.id].path);
      add(Part::files, std::string(name) + " (variables)", rest_.bytes_in(pages));
      spans.push_back(pages);
    }
    take(std::move(spans));
  }

  uint64_t take_free() {
    const AddressSet before = rest_;
    const uint64_t free_bytes = take(regions({RegionKind::heap}));
    const AddressSet free = before.without(rest_);
    const std::string& allocator = context_.catalog.processes[snapshot_.process].allocator;
    // mimalloc gives back only whole pages of its own.
    constexpr uint64_t mimalloc_page_bytes = 64 << 10;
    split_.trimmable_bytes =
        allocator == "mimalloc" ? free.without(held_.widened(mimalloc_page_bytes)).bytes() : free_bytes;
    if (allocator != "glibc") return free_bytes;

    std::set<uint64_t> filled_heaps;
    for (const auto& heap : list_.arena_heaps) filled_heaps.insert(heap.previous);
    split_.arenas = 1;
    for (const auto& heap : list_.arena_heaps) {
      if (filled_heaps.contains(heap.start)) continue;
      ++split_.arenas;
      const AddressSpan span{heap.start, heap.start + heap.size_bytes};
      split_.arena_top_bytes += free.bytes_in({held_.last_end_in(span), span.end});
    }
    split_.arena_top_bytes = std::min(split_.arena_top_bytes, free_bytes);
    split_.trimmable_bytes -= split_.arena_top_bytes;
    return free_bytes;
  }

  void add_rest_of(const PageList::Mapping& mapping) {
    const uint64_t own_bytes = list_.own.bytes_in(mapping.span());
    if (own_bytes == mapping.size_bytes) return;
    split_.swapped_bytes += mapping.swapped_bytes;
    split_.lazily_freed_bytes += mapping.lazily_freed_bytes;
    split_.huge_page_bytes += mapping.huge_page_bytes;
    split_.hugetlb_bytes += mapping.hugetlb_bytes;
    const bool is_file = mapping.name.starts_with('/');
    const uint64_t unlisted_bytes = mapping.resident_bytes - mapping.listed_bytes;
    if (is_shared_memory(mapping.name) || (is_file && mapped_.bytes_in(mapping.span()) != 0)) {
      add(Part::mapped, "shared memory", unlisted_bytes);
    } else if (is_file) {
      add(Part::files, file_name_of(mapping.name), unlisted_bytes);
    } else {
      add(Part::other, "pages that were not located", unlisted_bytes);
      add(mapping.name == "[stack]" ? Part::stacks : Part::other,
          mapping.name.empty() ? "anonymous memory" : mapping.name, rest_.bytes_in(mapping.span()));
    }
  }

  /// Whether a block's pages there that aren't listed are known not to be resident.
  [[nodiscard]] bool is_listed(uint64_t address) const {
    const auto next = std::ranges::upper_bound(list_.mappings, address, {}, &PageList::Mapping::start);
    if (next == list_.mappings.begin()) return false;
    const PageList::Mapping& mapping = next[-1];
    return address < mapping.span().end && mapping.has_runs() && mapping.hugetlb_bytes == 0;
  }

  /// Returns the resident bytes of the blocks that sampled ones stand for, besides their own.
  uint64_t tally_blocks(RowIndex& rows) {
    absl::flat_hash_map<std::pair<RowId, SiteId>, size_t> places;
    uint64_t estimated_bytes = 0;
    for_each_block(snapshot_, heap_, [&](uint64_t address, const Block& block) {
      const ResidentUsage own = blocks_.measure(span_of(address, block.size_bytes));
      const uint64_t resident_bytes = scaled(own.resident_bytes, block);
      estimated_bytes += resident_bytes - std::min(own.resident_bytes, resident_bytes);
      if (!context_.filter.keeps(MemoryKind::heap, block)) return;
      const RowId row = rows.row_of(block);
      const auto [place, is_new] = places.try_emplace({row, block.site}, places.size());
      if (is_new) split_.tallies.push_back({row, block.site});
      ProcessSplit::Tally& tally = split_.tallies[place->second];
      tally.blocks += block.count;
      tally.bytes += block.bytes;
      tally.usage.resident_bytes += resident_bytes;
      if (split_.knows_blocks) tally.usage.pinned_bytes += own.pinned_bytes;
      const bool is_known = own.untouched_bytes == 0 || is_listed(address);
      (is_known ? tally.usage.untouched_bytes : split_.unplaced_bytes) += block.bytes - resident_bytes;
    });
    return estimated_bytes;
  }

  const ViewContext& context_;
  const HeapSnapshot& snapshot_;
  const LiveHeap& heap_;
  const PageList& list_;
  uint64_t page_bytes_;
  AddressSet resident_;
  BlockPages blocks_;
  AddressSet held_;
  AddressSet mapped_;
  AddressSet rest_;
  ProcessSplit split_;
};

}  // namespace

ResidentParts ProcessSplit::parts() const {
  ResidentParts sums;
  for (const auto& [place, size_bytes] : places)
    sums.*resident_parts[index_of(place.first)].member += size_bytes;
  return sums;
}

std::optional<ProcessSplit> split_process(const ViewContext& context, const HeapSnapshot& snapshot,
                                          const LiveHeap& heap, RowIndex& rows,
                                          std::optional<uint64_t> most_hidden_bytes) {
  const uint64_t page_bytes = context.catalog.processes[snapshot.process].page_bytes;
  if (!std::has_single_bit(page_bytes)) return std::nullopt;
  const std::optional<PageList> list = decode_page_list(snapshot.residency, page_bytes);
  if (!list) return std::nullopt;
  return Splitter(context, snapshot, heap, *list, page_bytes).split(rows, most_hidden_bytes);
}

}  // namespace memlog
