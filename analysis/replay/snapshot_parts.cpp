#include "replay/snapshot_parts.h"

#include <algorithm>
#include <string_view>

namespace memlog {
namespace {

struct KnownMapping {
  uint64_t start;
  uint64_t end;
  SiteId site;
};

std::vector<KnownMapping> mappings_of(ProcessId process, const LiveHeap& heap, uint64_t page_bytes) {
  std::vector<KnownMapping> mappings;
  heap.for_each_mapped_range(process, [&](AddressSpan span, const Mapping& mapping) {
    // The rest of a mapping's last page can be used too.
    const AddressSpan pages = span_of(span.start, span.end - span.start, page_bytes);
    mappings.push_back({span.start, pages.end, mapping.site});
  });
  return mappings;
}

const HeapSnapshot::LoadedModule* module_at(const HeapSnapshot& snapshot, uint64_t address) {
  const auto next =
      std::ranges::upper_bound(snapshot.modules, address, {}, &HeapSnapshot::LoadedModule::start);
  return next != snapshot.modules.begin() && address < next[-1].end ? &next[-1] : nullptr;
}

bool is_libc(const Module& module) {
  return std::string_view(module.path).substr(module.path.rfind('/') + 1).starts_with("libc.so");
}

}  // namespace

void for_each_block(const HeapSnapshot& snapshot, const LiveHeap& heap, const LiveHeap::BlockVisitor& visit) {
  if (snapshot.slot_addresses.empty()) return heap.for_each_block(snapshot.process, MemoryKind::heap, visit);
  heap.for_each_block(snapshot.process, MemoryKind::heap, [&](uint64_t address, const Block& block) {
    if (address / 16 < snapshot.slot_addresses.size()) visit(snapshot.slot_addresses[address / 16], block);
  });
}

std::vector<Root> roots_of(const HeapSnapshot& snapshot, const LiveHeap& heap, const Catalog& catalog) {
  const ProcessInfo& process = catalog.processes[snapshot.process];
  const bool is_glibc = process.allocator == "glibc";
  const std::vector<KnownMapping> mappings =
      mappings_of(snapshot.process, heap, std::max(process.page_bytes, 1U));
  auto mapping = mappings.begin();

  std::vector<Root> roots;
  for (const HeapSnapshot::Region& region : snapshot.regions) {
    if (region.kind == RegionKind::unused_stack || region.kind == RegionKind::tracer) continue;
    Root rest{.start = region.start, .end = region.end, .kind = region.kind, .region = &region};
    if (region.kind == RegionKind::globals) rest.module = module_at(snapshot, region.start);
    rest.has_chunk_links =
        is_glibc && (region.kind == RegionKind::heap ||
                     (rest.module != nullptr && is_libc(catalog.modules[rest.module->id])));
    const auto add_rest_until = [&](uint64_t end) {
      const bool is_root =
          region.kind != RegionKind::heap || (snapshot.gaps & format::gap_unknown_blocks) != 0;
      if (is_root && rest.start < end) roots.emplace_back(rest).end = end;
    };
    // The kernel joins neighbouring mappings, and only the log knows where the program's own begin and end.
    const bool may_be_mapped = region.kind == RegionKind::heap || region.kind == RegionKind::mapping ||
                               region.kind == RegionKind::loader;
    for (; may_be_mapped && mapping != mappings.end() && mapping->start < region.end; ++mapping) {
      if (mapping->end <= rest.start) continue;
      add_rest_until(mapping->start);
      roots.push_back({.start = std::max(mapping->start, rest.start),
                       .end = std::min(mapping->end, region.end),
                       .region = &region,
                       .site = mapping->site});
      rest.start = roots.back().end;
      if (mapping->end > region.end) break;
    }
    add_rest_until(region.end);
  }
  return roots;
}

}  // namespace memlog
