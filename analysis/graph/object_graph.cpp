#include "graph/object_graph.h"

#include <absl/container/flat_hash_map.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <tuple>

namespace memlog {
namespace {

constexpr uint64_t word_bytes = 8;

constexpr uint64_t rounded_up(uint64_t value, uint64_t step) { return (value + step - 1) / step * step; }

/// A program may ask how large a block really is and use all of it, so pointers there count too.
class UsableSizes {
 public:
  explicit UsableSizes(const ProcessInfo& process)
      : is_glibc_(process.allocator == "glibc"),
        has_four_classes_(process.allocator == "jemalloc" || process.allocator == "mimalloc"),
        page_bytes_(process.page_bytes) {}

  /// `next_address` is that of the next live block.
  [[nodiscard]] uint64_t end_of(uint64_t address, uint64_t size_bytes, uint64_t next_address) const {
    if (is_glibc_) return glibc_end_of(address, size_bytes, next_address);
    if (size_bytes <= word_bytes) return address + word_bytes;
    // Those two have four sizes from each power of two to the next.
    const uint64_t step = has_four_classes_ ? std::bit_floor(size_bytes - 1) / 4 : 0;
    return address + rounded_up(size_bytes, std::max<uint64_t>(step, 16));
  }

 private:
  [[nodiscard]] uint64_t glibc_end_of(uint64_t address, uint64_t size_bytes, uint64_t next_address) const {
    constexpr uint64_t least_chunk_bytes = 32;
    constexpr uint64_t least_mapped_bytes = 128 << 10;
    if (size_bytes >= least_mapped_bytes && address % page_bytes_ == 2 * word_bytes)
      return rounded_up(address + size_bytes, page_bytes_);
    const uint64_t next_chunk =
        address + std::max(rounded_up(size_bytes + word_bytes, 16), least_chunk_bytes);
    // A rest that is too small for a chunk stays with the block.
    return (next_address - next_chunk < least_chunk_bytes ? next_address : next_chunk) - word_bytes;
  }

  bool is_glibc_;
  bool has_four_classes_;
  uint64_t page_bytes_;
};

}  // namespace

class ObjectGraph::Builder {
 public:
  Builder(ObjectGraph& graph, const HeapSnapshot& snapshot, const Catalog& catalog, const Naming* naming)
      : graph_(graph),
        blocks_(graph.blocks_),
        snapshot_(snapshot),
        catalog_(catalog),
        naming_(naming),
        usable_sizes_(catalog.processes[snapshot.process]),
        edges_(snapshot.word_count) {}

  void build(const LiveHeap& heap) {
    BlockIndex::Builder blocks(heap.count_blocks(snapshot_.process));
    for_each_block(snapshot_, heap, [&](uint64_t address, const Block& block) {
      blocks.add(address, block.size_bytes, origin_number({block.site, block.thread, block.birth}));
    });
    blocks_ = std::move(blocks).finish();
    roots_ = roots_of(snapshot_, heap, catalog_);
    next_address_ = blocks_.size() != 0 ? blocks_.address(0) : UINT64_MAX;
    // Pointers lead all over the heap, so each word waits a little while its target is fetched.
    std::array<std::pair<uint64_t, uint64_t>, 16> waiting{};
    size_t count = 0;
    snapshot_.for_each_word([&](uint64_t place, uint64_t value) {
      auto& slot = waiting[count % waiting.size()];
      if (count++ >= waiting.size()) add_word(slot.first, slot.second);
      slot = {place, value};
      blocks_.prefetch_near(value);
    });
    for (size_t next = count - std::min(count, waiting.size()); next < count; ++next)
      add_word(waiting[next % waiting.size()].first, waiting[next % waiting.size()].second);
    graph_.edges_ = std::move(edges_).finish(blocks_.size() + graph_.roots_.size());
  }

 private:
  using OriginKey = std::tuple<SiteId, ThreadId, uint32_t, ModuleId, uint64_t>;

  static OriginKey key_of(const BlockOrigin& origin) {
    return {origin.site, origin.thread, origin.birth, origin.first_word.module, origin.first_word.address};
  }

  /// Neighbours mostly come from a few sites, at one time.
  [[gnu::always_inline]] uint32_t origin_number(const BlockOrigin& origin) {
    std::vector<BlockOrigin>& origins = graph_.origins_;
    uint32_t& recent = recent_origins_[index_of(origin.site) % recent_origins_.size()];
    if (recent < origins.size() && key_of(origins[recent]) == key_of(origin)) return recent;
    const auto [entry, is_new] = origins_.try_emplace(key_of(origin), static_cast<uint32_t>(origins.size()));
    if (is_new) origins.push_back(origin);
    return recent = entry->second;
  }

  void add_word(uint64_t place, uint64_t value) {
    if (place >= next_address_) move_to(place);
    if (place >= usable_end_) return add_root_word(place, value);
    if (const Node target = target_of(value); target != no_node) {
      edges_.add(source_, target);
    } else if (place == blocks_.address(source_)) {
      note_first_word(value);
    }
  }

  void move_to(uint64_t place) {
    // no_node wraps around to the first block.
    while (source_ + 1 < blocks_.size() && place >= next_address_) {
      ++source_;
      next_address_ = source_ + 1 < blocks_.size() ? blocks_.address(source_ + 1) : UINT64_MAX;
    }
    if (source_ == no_node) return;
    usable_end_ = usable_sizes_.end_of(blocks_.address(source_), blocks_.size_bytes(source_), next_address_);
  }

  [[nodiscard]] Node target_of(uint64_t value) const {
    const Node block = blocks_.at_or_below(value);
    if (block == no_node) return no_node;
    const uint64_t offset = value - blocks_.address(block);
    const uint64_t size_bytes = blocks_.size_bytes(block);
    // `new T[0]` gives the end of a block that holds only the count.
    const bool is_empty_array = size_bytes == word_bytes && offset == word_bytes;
    return offset < size_bytes || offset == 0 || is_empty_array ? block : no_node;
  }

  void note_first_word(uint64_t value) {
    BlockOrigin origin = graph_.origins_[blocks_.label(source_)];
    origin.first_word = location_in(snapshot_, value);
    if (origin.first_word.module != ModuleId::none) blocks_.set_label(source_, origin_number(origin));
  }

  void add_root_word(uint64_t place, uint64_t value) {
    while (next_root_ < roots_.size() && roots_[next_root_].end <= place) ++next_root_;
    if (next_root_ == roots_.size() || place < roots_[next_root_].start) return;
    const Root& root = roots_[next_root_];
    const Node target = target_of(value);
    if (target == no_node || root.is_chunk_link(value, blocks_.address(target), blocks_.size_bytes(target)))
      return;
    edges_.add(root_node(root, place), target);
  }

  Node root_node(const Root& root, uint64_t place) {
    if (naming_ == nullptr) {
      graph_.roots_.resize(1);
      return graph_.block_count();
    }
    const DataSymbol* symbol =
        root.module != nullptr ? naming_->names.symbol_at({root.module->id, place - root.module->load_bias})
                               : nullptr;
    if (&root == last_root_ && symbol == last_symbol_) return last_root_node_;
    last_root_ = &root;
    last_symbol_ = symbol;
    const auto [entry, is_new] = root_nodes_.try_emplace(
        name_root(root, symbol, catalog_.processes[snapshot_.process], catalog_, naming_->attributor),
        static_cast<Node>(blocks_.size() + graph_.roots_.size()));
    if (is_new) graph_.roots_.push_back(entry->first);
    return last_root_node_ = entry->second;
  }

  ObjectGraph& graph_;
  BlockIndex& blocks_;
  const HeapSnapshot& snapshot_;
  const Catalog& catalog_;
  const Naming* naming_;
  UsableSizes usable_sizes_;
  Edges::Builder edges_;

  absl::flat_hash_map<OriginKey, uint32_t> origins_;
  std::array<uint32_t, 1024> recent_origins_{};

  // The words come in ascending order, so the block and the root that they may lie in only move on.
  Node source_ = no_node;
  uint64_t usable_end_ = 0;
  uint64_t next_address_ = 0;
  std::vector<Root> roots_;
  size_t next_root_ = 0;

  std::map<RootName, Node> root_nodes_;
  const Root* last_root_ = nullptr;
  const DataSymbol* last_symbol_ = nullptr;
  Node last_root_node_ = no_node;
};

ObjectGraph::ObjectGraph(const HeapSnapshot& snapshot, const LiveHeap& heap, const Catalog& catalog,
                         const Naming* naming)
    : process_(snapshot.process) {
  Builder(*this, snapshot, catalog, naming).build(heap);
}

std::vector<std::vector<Node>> ObjectGraph::ranked_roots() const {
  std::vector<std::vector<Node>> ranks(rank_count);
  for (Node root = 0; root < roots_.size(); ++root)
    ranks[rank_of(roots_[root].kind)].push_back(block_count() + root);
  return ranks;
}

Location location_in(const HeapSnapshot& snapshot, uint64_t address) {
  const auto above =
      std::ranges::upper_bound(snapshot.modules, address, {}, &HeapSnapshot::LoadedModule::start);
  if (above == snapshot.modules.begin() || address >= above[-1].end) return {};
  return {above[-1].id, address - above[-1].load_bias};
}

}  // namespace memlog
