// The graph's algorithms, against their definitions.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "graph/block_index.h"
#include "graph/dominators.h"
#include "graph/lost_blocks.h"
#include "graph/reached_graph.h"
#include "views/holders/chains.h"
#include "views/parts/snapshot_choice.h"

namespace memlog::test {
namespace {

using Nodes = std::set<Node>;

/// Blocks, and then roots.
struct RandomGraph {
  explicit RandomGraph(unsigned seed) : random(seed) {
    Edges::Builder builder;
    for (size_t left = random() % (2 * blocks + 4); left > 0; --left) {
      const auto from = static_cast<Node>(random() % (blocks + roots));
      // Edges between neighbours make the long paths on which the algorithms take short cuts.
      const auto to = static_cast<Node>((random() % 2 == 0 ? from + 1 : random()) % blocks);
      builder.add(from, to);
      if (from != to) pairs.emplace(from, to);
    }
    edges = std::move(builder).finish(blocks + roots);
  }

  /// By one edge or more, and never through `avoided`.
  [[nodiscard]] Nodes reached_from(const Nodes& starts, const Nodes& avoided = {}) const {
    Nodes reached;
    for (bool grew = true; grew;) {
      grew = false;
      for (const auto& [from, to] : pairs) {
        if ((starts.contains(from) || reached.contains(from)) && !avoided.contains(from) &&
            !avoided.contains(to))
          grew |= reached.insert(to).second;
      }
    }
    return reached;
  }

  std::mt19937 random;
  Node blocks = 1 + random() % 24;
  Node roots = 1 + random() % 4;
  std::set<std::pair<Node, Node>> pairs;
  Edges edges;
};

TEST(Edges, AreThoseThatWereAddedInAnyOrder) {
  for (unsigned seed = 0; seed < 100; ++seed) {
    const RandomGraph graph(seed);
    std::set<std::pair<Node, Node>> pairs;
    for (Node node = 0; node < graph.edges.node_count(); ++node) {
      for (const Node to : graph.edges.from(node)) pairs.emplace(node, to);
    }
    ASSERT_EQ(pairs, graph.pairs) << seed;
  }
}

TEST(BlockIndex, FindsWhatAnOrderedMapFinds) {
  std::mt19937_64 random(1);
  for (const uint64_t spread : {uint64_t{1} << 12, uint64_t{1} << 20, uint64_t{1} << 40}) {
    const auto some_address = [&] { return (uint64_t{1} << 41) + random() % spread; };
    std::map<uint64_t, uint64_t> sizes;
    BlockIndex::Builder builder;
    for (int i = 0; i < 1000; ++i) {
      const uint64_t address = some_address() / 8 * 8;
      const uint64_t size_bytes = random() >> (16 + random() % 48);
      if (sizes.emplace(address, size_bytes).second)
        builder.add(address, size_bytes, static_cast<uint32_t>(address));
    }
    const BlockIndex index = std::move(builder).finish();
    std::vector<uint64_t> probes{0, UINT64_MAX};
    for (const auto& [address, size_bytes] : sizes)
      probes.insert(probes.end(), {address - 1, address, some_address()});
    for (const uint64_t probe : probes) {
      const Node found = index.at_or_below(probe);
      auto expected = sizes.upper_bound(probe);
      ASSERT_EQ(found == no_node, expected == sizes.begin());
      if (found == no_node) continue;
      --expected;
      ASSERT_EQ(index.address(found), expected->first);
      ASSERT_EQ(index.size_bytes(found), expected->second);
      ASSERT_EQ(index.label(found), static_cast<uint32_t>(expected->first));
    }
  }
  EXPECT_EQ(BlockIndex::Builder().finish().at_or_below(16), no_node);
}

TEST(Fates, FollowTheirDefinitions) {
  std::set<Fate> seen;
  for (unsigned seed = 0; seed < 400; ++seed) {
    const RandomGraph graph(seed);
    const auto is_suppressed = [&](Node block) { return (block + seed) % 17 == 0; };
    Nodes roots;
    for (Node root = 0; root < graph.roots; ++root) roots.insert(graph.blocks + root);
    const Nodes reachable = graph.reached_from(roots);
    Nodes suppressed;
    for (Node block = 0; block < graph.blocks; ++block) {
      if (!reachable.contains(block) && is_suppressed(block)) suppressed.insert(block);
    }
    const Nodes hidden = graph.reached_from(suppressed);

    std::vector<Fate> expected;
    std::set<Nodes> expected_cycles;
    for (Node block = 0; block < graph.blocks; ++block) {
      const bool is_pointed_at =
          std::ranges::any_of(graph.pairs, [&](const auto& pair) { return pair.second == block; });
      Nodes cycle = graph.reached_from({block});
      std::erase_if(cycle, [&](Node other) { return !graph.reached_from({other}).contains(block); });
      expected.push_back(reachable.contains(block)                              ? Fate::reachable
                         : suppressed.contains(block) || hidden.contains(block) ? Fate::hidden
                         : !cycle.empty()                                       ? Fate::on_cycle
                         : is_pointed_at                                        ? Fate::indirect
                                                                                : Fate::direct);
      if (expected.back() == Fate::on_cycle) expected_cycles.insert(cycle);
    }
    std::set<Nodes> cycles;
    const auto on_cycle = [&](std::span<const Node> blocks) { cycles.emplace(blocks.begin(), blocks.end()); };
    ASSERT_EQ(find_fates(graph.edges, graph.blocks, is_suppressed, on_cycle), expected) << seed;
    ASSERT_EQ(cycles, expected_cycles) << seed;
    seen.insert(expected.begin(), expected.end());
  }
  EXPECT_EQ(seen.size(), 5);
}

TEST(ReachedGraph, HasTheEdgesOfWhatTheRootsReach) {
  for (unsigned seed = 0; seed < 300; ++seed) {
    RandomGraph graph(seed);
    std::vector<std::vector<Node>> ranks(2);
    Nodes nodes;
    for (Node root = graph.blocks; root < graph.blocks + graph.roots; ++root)
      ranks[graph.random() % 2].push_back(*nodes.insert(root).first);
    nodes.merge(graph.reached_from(nodes));

    const ReachedGraph reached = reach_from(graph.edges, ranks);
    const auto originals_of = [&](std::span<const Node> renumbered) {
      std::vector<Node> originals;
      for (const Node node : renumbered) originals.push_back(reached.originals.at(node));
      return originals;
    };
    ASSERT_THAT(reached.originals, testing::UnorderedElementsAreArray(nodes)) << seed;
    ASSERT_EQ(reached.edges.node_count(), nodes.size());
    for (size_t rank = 0; rank < ranks.size(); ++rank)
      ASSERT_EQ(originals_of(reached.ranks[rank]), ranks[rank]);
    for (Node node = 0; node < nodes.size(); ++node) {
      const std::span<const Node> targets = graph.edges.from(reached.originals[node]);
      ASSERT_EQ(originals_of(reached.edges.from(node)), std::vector(targets.begin(), targets.end()));
    }
  }
}

TEST(Dominators, AreTheNodesWithoutWhichOneIsCutOff) {
  for (unsigned seed = 0; seed < 600; ++seed) {
    RandomGraph graph(seed);
    std::vector<std::vector<Node>> ranks(2);
    for (Node root = 0; root < graph.roots; ++root) ranks[graph.random() % 2].push_back(graph.blocks + root);
    std::map<Node, Nodes> expected;
    Nodes taken;
    for (const std::vector<Node>& rank : ranks) {
      const Nodes roots(rank.begin(), rank.end());
      const Nodes reached = graph.reached_from(roots, taken);
      Nodes members = reached;
      members.insert(roots.begin(), roots.end());
      for (const Node node : members) {
        expected[node];
        Nodes avoided = taken;
        avoided.insert(node);
        const Nodes without = graph.reached_from(roots, avoided);
        for (const Node block : reached) {
          if (block != node && !without.contains(block)) expected[block].insert(node);
        }
      }
      taken.merge(members);
    }

    const DominatorTree tree = find_dominators(graph.edges, ranks);
    std::map<Node, Nodes> found;
    for (uint32_t place = 1; place < tree.nodes.size(); ++place) {
      ASSERT_LT(tree.dominators[place], place);
      Nodes& above = found[tree.nodes[place]];
      for (uint32_t at = tree.dominators[place]; at != 0; at = tree.dominators[at])
        above.insert(tree.nodes[at]);
    }
    ASSERT_EQ(found, expected) << seed;
  }
}

constexpr Node long_list = 10'000'000;

TEST(LongList, SLOW_OfTenMillionThatIsLostAsARingOverflowsNothing) {
  Edges::Builder builder;
  for (Node block = 0; block < long_list; ++block) builder.add(block, (block + 1) % long_list);
  size_t cycle_blocks = 0;
  find_fates(
      std::move(builder).finish(long_list), long_list, [](Node) { return false; },
      [&](std::span<const Node> blocks) { cycle_blocks += blocks.size(); });
  EXPECT_EQ(cycle_blocks, long_list);
}

TEST(LongList, SLOW_OfTenMillionLinkedBothWaysIsAChainOfDominators) {
  Edges::Builder builder;
  for (Node block = 0; block + 1 < long_list; ++block) {
    builder.add(block, block + 1);
    if (block != 0) builder.add(block, block - 1);
  }
  builder.add(long_list, 0);
  const std::vector<std::vector<Node>> ranks{{long_list}};
  const DominatorTree tree = find_dominators(std::move(builder).finish(long_list + 1), ranks);
  EXPECT_EQ(tree.nodes.back(), long_list - 1);
  EXPECT_EQ(tree.nodes[tree.dominators.back()], long_list - 2);
}

/// Climbing from the list's end for each leaf would take 10^11 steps.
TEST(LongList, WhoseEndSharesManyBlocksWithTheRootTakesNoQuadraticTime) {
  constexpr Node length = 300'000;
  constexpr Node root = 2 * length;
  Edges::Builder builder;
  for (Node block = 0; block + 1 < length; ++block) builder.add(block, block + 1);
  for (Node leaf = length; leaf < root; ++leaf) builder.add(length - 1, leaf);
  builder.add(root, 0);
  for (Node leaf = length; leaf < root; ++leaf) builder.add(root, leaf);
  const std::vector<std::vector<Node>> ranks{{root}};
  const DominatorTree tree = find_dominators(std::move(builder).finish(root + 1), ranks);
  EXPECT_EQ(std::ranges::count(tree.dominators, 1), length + 1);
}

TEST(Chains, HaveEachLabelOnceAndABoundedLength) {
  Chains chains;
  const Chains::Link root = chains.start();
  const Chains::Link first = chains.below(root, {RowId{1}});
  const Chains::Link second = chains.below(first, {RowId{2}});
  EXPECT_NE(first, second);
  EXPECT_EQ(chains.below(first, {RowId{1}}), first);
  EXPECT_EQ(chains.below(second, {RowId{1}}), first);
  EXPECT_NE(chains.below(root, {RowId{2}}), second);

  std::set<Chains::Link> links;
  Chains::Link link = root;
  for (uint32_t row = 0; row < 1000; ++row) links.insert(link = chains.below(link, {RowId{row}}));
  EXPECT_EQ(links.size(), 12);
}

using Role = SnapshotChoice::Role;
using namespace std::chrono_literals;

struct Passes {
  uint32_t shown = 0;
  int count = 0;
  int looks = 0;
};

/// Goes through snapshots a second apart as a report does. The one named `exit` is at exit.
Passes passes_over(const std::vector<std::string>& names, const std::optional<Moment>& at = {}) {
  SnapshotChoice choice(at);
  Passes passes;
  do {
    choice.start_pass();
    ++passes.count;
    passes.shown = 0;
    HeapSnapshot snapshot;
    for (const std::string& name : names) {
      snapshot.name = name;
      snapshot.cause = name == "exit" ? SnapshotCause::exit : SnapshotCause::call;
      snapshot.gaps = name == "cut" ? uint32_t{format::gap_cut_off} : 0;
      snapshot.time = ++snapshot.number * 1s;
      choice.meet(snapshot, SnapshotChoice::Phase::in_window);
      if (!choice.has_role(snapshot, Role::shown)) continue;
      passes.shown = snapshot.number;
      ++passes.looks;
    }
  } while (choice.revise() && passes.count < 9);
  return passes;
}

TEST(SnapshotChoice, IsTheLastWholeOneByDefault) {
  EXPECT_EQ(passes_over({"a", "b", "c"}).shown, 3);
  EXPECT_EQ(passes_over({"a", "b", "cut"}).shown, 2);
}

TEST(SnapshotChoice, GoesByNameThenByNumberOrByTheNearestTime) {
  EXPECT_EQ(passes_over({"a", "b", "b", "c"}, "b").shown, 3);
  EXPECT_EQ(passes_over({"a", "b", "c"}, "2").shown, 2);
  EXPECT_EQ(passes_over({"3", "b", "c"}, "3").shown, 1);
  EXPECT_EQ(passes_over({"a", "b", "c"}, "d").shown, 0);
  EXPECT_EQ(passes_over({"a", "b", "c"}, 1900ms).shown, 2);
  EXPECT_EQ(passes_over({"a", "b", "c"}, 2400ms).shown, 2);
}

TEST(SnapshotChoice, TakesOnePassInTheUsualCasesAndFewLooksAmongHundreds) {
  EXPECT_EQ(passes_over({"a"}).count, 1);
  EXPECT_EQ(passes_over({"a", "b", "exit"}).count, 1);
  EXPECT_EQ(passes_over({"a", "b", "c"}, "b").count, 1);
  const Passes many = passes_over(std::vector<std::string>(300, "a"));
  EXPECT_EQ(many.count, 2);
  EXPECT_EQ(many.looks, 2);
}

}  // namespace
}  // namespace memlog::test
