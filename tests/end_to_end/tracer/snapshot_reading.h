// Reads a log's snapshots, and finds what each shows to be lost in the plainest way.
#pragma once

#include <map>
#include <vector>

#include <algorithm>
#include <ostream>
#include "read/log_set.h"
#include "replay/snapshot_parts.h"
#include "support/scratch.h"

namespace memlog::test {

struct SeenSnapshot {
  std::shared_ptr<const HeapSnapshot> snapshot;
  std::map<uint64_t, uint64_t> sizes;  ///< Of the live blocks, by address.
  std::vector<uint64_t> lost;          ///< Their sizes, ascending.
};

inline std::ostream& operator<<(std::ostream& stream, const SeenSnapshot& seen) {
  stream << "snapshot " << seen.snapshot->number << " with gaps " << seen.snapshot->gaps
         << " and lost blocks of";
  for (const uint64_t size_bytes : seen.lost) stream << ' ' << size_bytes;
  return stream;
}

inline std::vector<uint64_t> lost_sizes(const SeenSnapshot& seen, const std::vector<Root>& roots) {
  const auto block_at = [&](uint64_t address) -> uint64_t {
    auto block = seen.sizes.upper_bound(address);
    if (block == seen.sizes.begin()) return 0;
    --block;
    return address - block->first < std::max<uint64_t>(block->second, 1) ? block->first : 0;
  };
  std::multimap<uint64_t, uint64_t> pointers;
  std::vector<uint64_t> pending;
  seen.snapshot->for_each_word([&](uint64_t place, uint64_t value) {
    const uint64_t target = block_at(value);
    if (target == 0) return;
    if (const uint64_t source = block_at(place)) return void(pointers.emplace(source, target));
    const auto root = std::ranges::upper_bound(roots, place, {}, &Root::end);
    if (root != roots.end() && root->start <= place &&
        !root->is_chunk_link(value, target, seen.sizes.at(target)))
      pending.push_back(target);
  });
  std::map<uint64_t, uint64_t> unreached = seen.sizes;
  while (!pending.empty()) {
    const uint64_t block = pending.back();
    pending.pop_back();
    if (unreached.erase(block) == 0) continue;
    for (auto [pointer, end] = pointers.equal_range(block); pointer != end; ++pointer)
      pending.push_back(pointer->second);
  }
  std::vector<uint64_t> sizes;
  for (const auto& [address, size_bytes] : unreached) {
    // tcmalloc loses an object of one word as it starts, which reports suppress. No test's block is so small.
    if (size_bytes > sizeof(void*)) sizes.push_back(size_bytes);
  }
  std::ranges::sort(sizes);
  return sizes;
}

inline std::vector<SeenSnapshot> snapshots_in(const Path& log) {
  struct Reader : Listener {
    explicit Reader(const Catalog& its_catalog) : catalog(its_catalog) {}
    void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) override {
      SeenSnapshot& one = seen.emplace_back(SeenSnapshot{snapshot, {}, {}});
      for_each_block(*snapshot, heap,
                     [&](uint64_t address, const Block& block) { one.sizes[address] = block.size_bytes; });
      if (snapshot->has_all_words()) one.lost = lost_sizes(one, roots_of(*snapshot, heap, catalog));
    }
    const Catalog& catalog;
    std::vector<SeenSnapshot> seen;
  };
  LogSet logs({log});
  LiveHeap heap(logs.catalog());
  Reader reader(logs.catalog());
  logs.read([&](std::span<const Event> events, double /*fraction_read*/) { heap.feed(events, reader); });
  return reader.seen;
}

}  // namespace memlog::test
