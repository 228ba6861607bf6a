#include "graph/lost_blocks.h"

#include <algorithm>
#include <utility>

#include "base/huge_pages.h"

namespace memlog {
namespace {

/// Tarjan's strongly connected components, among the blocks that are `indirect`.
class CycleSearch {
 public:
  using OnCycle = std::function<void(std::span<const Node>)>;

  CycleSearch(const Edges& edges, std::vector<Fate>& fates, const OnCycle& on_cycle)
      : edges_(edges), fates_(fates), on_cycle_(on_cycle), lowest_(fates.size(), unseen) {}

  void search_from(Node start) {
    if (lowest_[start] == unseen) enter(start);
    while (!path_.empty()) {
      Step& step = path_.back();
      const std::span<const Node> targets = edges_.from(step.node);
      if (step.edges_done == targets.size()) {
        leave();
      } else if (const Node next = targets[step.edges_done]; fates_[next] != Fate::indirect) {
        ++step.edges_done;
      } else if (lowest_[next] == unseen) {
        enter(next);
      } else {
        lowest_[step.node] = std::min(lowest_[step.node], lowest_[next]);
        ++step.edges_done;
      }
    }
  }

 private:
  static constexpr uint32_t unseen = UINT32_MAX;
  static constexpr uint32_t closed = UINT32_MAX - 1;

  struct Step {
    Node node;
    uint32_t edges_done;
  };

  void enter(Node node) {
    lowest_[node] = static_cast<uint32_t>(open_.size());
    open_.push_back(node);
    path_.push_back({node, 0});
  }

  void leave() {
    const Node node = path_.back().node;
    path_.pop_back();
    const uint32_t first = lowest_[node];
    if (open_[first] != node) return;
    const std::span<const Node> component = std::span(open_).subspan(first);
    for (const Node member : component) {
      lowest_[member] = closed;
      if (component.size() > 1) fates_[member] = Fate::on_cycle;
    }
    if (component.size() > 1) on_cycle_(component);
    open_.resize(first);
  }

  const Edges& edges_;
  std::vector<Fate>& fates_;
  const OnCycle& on_cycle_;
  /// By block: the earliest place in `open_` that it is known to reach.
  std::vector<uint32_t> lowest_;
  std::vector<Node> open_;
  std::vector<Step> path_;
};

}  // namespace

std::vector<Fate> find_fates(const Edges& edges, size_t block_count,
                             const std::function<bool(Node block)>& is_suppressed,
                             const std::function<void(std::span<const Node> blocks)>& on_cycle) {
  std::vector<Fate> fates(block_count, Fate::direct);
  std::vector<Node> pending = room_in_huge_pages<Node>(block_count + 1);
  const auto spread = [&](Node start, Fate fate) {
    flood(edges, start, pending, [&](Node next) {
      if (fates[next] != Fate::direct) return false;
      fates[next] = fate;
      return true;
    });
  };
  for (auto root = static_cast<Node>(block_count); root < edges.node_count(); ++root)
    spread(root, Fate::reachable);
  for (Node block = 0; block < block_count; ++block) {
    if (fates[block] != Fate::direct || !is_suppressed(block)) continue;
    fates[block] = Fate::hidden;
    spread(block, Fate::hidden);
  }

  bool has_indirect = false;
  for (Node block = 0; block < block_count; ++block) {
    if (fates[block] != Fate::direct && fates[block] != Fate::indirect) continue;
    for (const Node next : edges.from(block)) {
      if (fates[next] != Fate::direct) continue;
      fates[next] = Fate::indirect;
      has_indirect = true;
    }
  }
  if (!has_indirect) return fates;
  CycleSearch search(edges, fates, on_cycle);
  for (Node block = 0; block < block_count; ++block) {
    if (fates[block] == Fate::indirect) search.search_from(block);
  }
  return fates;
}

}  // namespace memlog
