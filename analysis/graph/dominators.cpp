#include "graph/dominators.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/huge_pages.h"

namespace memlog {
namespace {

/// A depth-first search. From here on a node is known by its place in that order.
struct Search {
  std::vector<Node> nodes;
  std::vector<uint32_t> parents;
  /// The edges that the search didn't follow, backwards: those into place p are from starts[p] to starts[p +
  /// 1].
  std::vector<uint32_t> starts;
  std::vector<uint32_t> sources;
};

/// `places` is 0 for a node that hasn't been met, and `progress` counts each place's edges that are done.
void search_from(Node root, const Edges& edges, std::vector<uint32_t>& places,
                 std::vector<uint32_t>& progress, Search& search) {
  const auto enter = [&](Node node, uint32_t parent) {
    search.nodes.push_back(node);
    search.parents.push_back(parent);
    return places[node] = static_cast<uint32_t>(search.nodes.size() - 1);
  };
  for (uint32_t place = enter(root, 0); place != 0;) {
    const std::span<const Node> targets = edges.from(search.nodes[place]);
    uint32_t& done = progress[place];
    for (const Node target : targets.first(done == 0 ? std::min<size_t>(targets.size(), 4) : 0)) {
      __builtin_prefetch(&places[target], 1);
      edges.prefetch(target);
    }
    while (done < targets.size() && places[targets[done]] != 0) ++done;
    place = done < targets.size() ? enter(targets[done], place) : search.parents[place];
  }
}

Search search_all(const Edges& edges, std::span<const std::vector<Node>> ranks) {
  Search search;
  (search.nodes = room_in_huge_pages<Node>(edges.node_count() + 1)).push_back(no_node);
  (search.parents = room_in_huge_pages<uint32_t>(edges.node_count() + 1)).push_back(0);
  std::vector<uint32_t> places = zeros_in_huge_pages<uint32_t>(edges.node_count());
  std::vector<uint32_t> progress = zeros_in_huge_pages<uint32_t>(edges.node_count() + 2);
  std::vector<uint32_t> rank_starts{1};
  for (const std::vector<Node>& rank : ranks) {
    for (const Node root : rank) search_from(root, edges, places, progress, search);
    rank_starts.push_back(static_cast<uint32_t>(search.nodes.size()));
  }

  // In the order of the nodes, which is that of their edges in memory.
  const auto for_each_other_edge = [&](auto visit) {
    for (Node node = 0; node < edges.node_count(); ++node) {
      const uint32_t from = places[node];
      if (from == 0) continue;
      const uint32_t rank_start = std::ranges::upper_bound(rank_starts, from)[-1];
      for (const Node target : edges.from(node)) {
        // The place after a node's is its first child's, if it has any.
        const uint32_t to = places[target];
        if (to >= rank_start && to != from + 1 && search.parents[to] != from) visit(from, to);
      }
    }
  };
  search.starts = std::move(progress);
  search.starts.assign(search.nodes.size() + 1, 0);
  for_each_other_edge([&](uint32_t /*from*/, uint32_t to) { ++search.starts[to]; });
  std::partial_sum(search.starts.begin(), search.starts.end(), search.starts.begin());
  search.sources.resize(search.starts.back());
  for_each_other_edge([&](uint32_t from, uint32_t to) { search.sources[--search.starts[to]] = from; });
  return search;
}

/// By place: the earliest place from which a path leads to it through later places alone. They take
/// the room of the search's edges.
std::vector<uint32_t> find_semidominators(Search& search) {
  struct Link {
    uint32_t ancestor;
    uint32_t least;  ///< The earliest semidominator from here up to, and without, the ancestor.
  };
  const auto count = static_cast<uint32_t>(search.nodes.size());
  std::vector<Link> links = zeros_in_huge_pages<Link>(count);
  std::vector<uint32_t> starts = std::move(search.starts);
  const std::vector<uint32_t> sources = std::move(search.sources);

  // Halves the path as it goes, which keeps later ones short.
  const auto least_above = [&](uint32_t start, uint32_t last_unlinked) {
    for (uint32_t least = UINT32_MAX, place = start;; place = links[place].ancestor) {
      if (place <= last_unlinked) return least;
      Link& link = links[place];
      if (link.ancestor > last_unlinked) {
        const Link& next = links[link.ancestor];
        link = {next.ancestor, std::min(link.least, next.least)};
      }
      least = std::min(least, link.least);
    }
  };
  for (uint32_t place = count - 1, end = starts[count]; place > 0; --place) {
    uint32_t least = search.parents[place];
    for (uint32_t edge = starts[place]; edge < end; ++edge)
      least = std::min(least, sources[edge] <= place ? sources[edge] : least_above(sources[edge], place));
    end = std::exchange(starts[place], least);
    links[place] = {search.parents[place], least};
  }
  return starts;
}

}  // namespace

DominatorTree find_dominators(const Edges& edges, std::span<const std::vector<Node>> ranks) {
  Search search = search_all(edges, ranks);
  const std::vector<uint32_t> semidominators = find_semidominators(search);
  DominatorTree tree{std::move(search.nodes), std::move(search.parents)};

  // A dominator is the first of the parent's dominators that is no later than the semidominator. Climbing one
  // at a time would be quadratic for a list whose every node points at a block that the root holds too. So
  // each place also has a jump further up, with lengths as in a skew-binary number, and a climb is
  // logarithmic.
  std::vector<uint32_t> jumps = zeros_in_huge_pages<uint32_t>(tree.nodes.size());
  std::vector<uint32_t> depths = zeros_in_huge_pages<uint32_t>(tree.nodes.size());
  for (uint32_t place = 1; place < tree.nodes.size(); ++place) {
    uint32_t above = tree.dominators[place];
    while (above > semidominators[place])
      above = jumps[above] > semidominators[place] ? jumps[above] : tree.dominators[above];
    tree.dominators[place] = above;
    depths[place] = depths[above] + 1;
    const uint32_t far = jumps[above];
    jumps[place] = depths[above] - depths[far] == depths[far] - depths[jumps[far]] ? jumps[far] : above;
  }
  return tree;
}

}  // namespace memlog
