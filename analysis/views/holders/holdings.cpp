#include "views/holders/holdings.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/huge_pages.h"
#include "graph/dominators.h"
#include "graph/reached_graph.h"
#include "views/parts/filter.h"
#include "views/parts/snapshots.h"

namespace memlog {
namespace {

class HoldingsFinder {
 public:
  HoldingsFinder(const ViewContext& context, const ObjectGraph& graph, RowIndex& rows)
      : context_(context),
        graph_(graph),
        reached_(reach_from(graph.edges(), graph.ranked_roots())),
        rows_(rows),
        facts_(graph.origins().size()) {}

  Holdings find() && {
    std::vector<bool> is_shared(reached_.originals.size());
    std::vector<bool> is_reached(graph_.block_count());
    charge(is_reached, is_shared);
    for (Node block = 0; block < graph_.block_count(); ++block) {
      if (!is_reached[block] && is_kept(block)) holdings_.unreached += {graph_.size_bytes(block), 1};
    }
    if (holdings_.holders.front().retained.blocks != 0) find_sharers(is_shared);
    return std::move(holdings_);
  }

 private:
  /// What is the same for all blocks of an origin.
  struct Facts {
    std::optional<bool> is_kept;
    std::optional<Chains::Label> label;
    // Neighbours in the tree mostly take the same step.
    Chains::Link last_from = UINT32_MAX;
    Chains::Link last_to = 0;
  };

  bool is_kept(Node block) {
    std::optional<bool>& kept = facts_[graph_.origin_of(block)].is_kept;
    if (!kept)
      kept =
          context_.filter.keeps(MemoryKind::heap, graph_.block_of(graph_.origins()[graph_.origin_of(block)]));
    return *kept;
  }

  Chains::Label label_of(Node block) {
    const BlockOrigin& origin = graph_.origins()[graph_.origin_of(block)];
    const bool rows_are_types = context_.query.by == GroupBy::type;
    const std::string_view type = rows_are_types || context_.question.is_for_people
                                      ? context_.snapshots.names().type_of(origin.site, origin.first_word)
                                      : std::string_view();
    if (rows_are_types && !type.empty()) return {rows_.row_named(type)};
    return {rows_.row_of(graph_.block_of(origin, graph_.size_bytes(block))), type};
  }

  Chains::Link link_below(Chains::Link link, Node block) {
    if (context_.query.by == GroupBy::size) return holdings_.chains.below(link, label_of(block));
    Facts& facts = facts_[graph_.origin_of(block)];
    if (facts.last_from == link) return facts.last_to;
    if (!facts.label) facts.label = label_of(block);
    facts.last_from = link;
    return facts.last_to = holdings_.chains.below(link, *facts.label);
  }

  Chains::Link start_holder(const RootName& root) {
    const Chains::Link link = holdings_.chains.start();
    holders_by_link_.resize(link + 1, static_cast<uint32_t>(holdings_.holders.size()));
    holdings_.holders.push_back({root, link});
    return link;
  }

  /// `is_reached` is by block, and `is_shared` by node of the reached graph.
  void charge(std::vector<bool>& is_reached, std::vector<bool>& is_shared) {
    DominatorTree tree = find_dominators(reached_.edges, reached_.ranks);
    // Each place's dominator gives way to its link, which those that it dominates then find there.
    std::vector<Chains::Link>& links = tree.dominators;
    links[0] = start_holder({RootKind::shared, "shared"});
    for (size_t place = 1; place < tree.nodes.size(); ++place) {
      const auto node_ahead = [&](size_t lead) {
        return tree.nodes[std::min(place + lead, tree.nodes.size() - 1)];
      };
      __builtin_prefetch(&reached_.originals[node_ahead(48)]);
      graph_.prefetch(reached_.originals[node_ahead(24)]);
      const Node node = reached_.originals[tree.nodes[place]];
      if (node >= graph_.block_count()) {
        links[place] = start_holder(graph_.roots()[node - graph_.block_count()]);
        continue;
      }
      const Chains::Link above = links[tree.dominators[place]];
      const uint32_t holder = holders_by_link_[above];
      links[place] = link_below(above, node);
      if (links[place] == holders_by_link_.size()) holders_by_link_.push_back(holder);
      is_reached[node] = true;
      is_shared[tree.nodes[place]] = holder == 0;
      if (!is_kept(node)) continue;
      const Amount amount{graph_.size_bytes(node), 1};
      holdings_.chains.add(links[place], amount);
      holdings_.holders[holder].retained += amount;
      if (context_.query.stacks_per_row != 0 || context_.question.is_for_people)
        holdings_.holders[holder].sites[graph_.origins()[graph_.origin_of(node)].site] += amount;
    }
  }

  /// A block takes note of two roots and then stops the flood, which keeps this linear.
  void find_sharers(const std::vector<bool>& is_shared) {
    // Each is one more than a root, so that 0 stands for none.
    auto visitors = zeros_in_huge_pages<std::array<Node, 2>>(reached_.originals.size());
    std::vector<Node> pending = room_in_huge_pages<Node>(reached_.originals.size());
    for (const std::vector<Node>& rank : reached_.ranks) {
      for (const Node root : rank) {
        uint64_t bytes = 0;
        flood(reached_.edges, root, pending, [&](Node node) {
          auto& [first, second] = visitors[node];
          if (first == root + 1 || second != 0) return false;
          (first == 0 ? first : second) = root + 1;
          const Node block = reached_.originals[node];
          if (is_shared[node] && is_kept(block)) bytes += graph_.size_bytes(block);
          return true;
        });
        if (bytes != 0)
          holdings_.sharers[graph_.roots()[reached_.originals[root] - graph_.block_count()]] = bytes;
      }
    }
  }

  const ViewContext& context_;
  const ObjectGraph& graph_;
  ReachedGraph reached_;
  RowIndex& rows_;
  std::vector<Facts> facts_;
  std::vector<uint32_t> holders_by_link_;
  Holdings holdings_;
};

}  // namespace

Holdings find_holdings(const ViewContext& context, const ObjectGraph& graph, RowIndex& rows) {
  return HoldingsFinder(context, graph, rows).find();
}

}  // namespace memlog
