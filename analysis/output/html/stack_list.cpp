#include "output/html/stack_list.h"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace memlog::html {
namespace {

constexpr size_t max_ranks = 8;

/// A row's heaviest stacks by each weight.
using Rankings = std::array<std::vector<const WeightedStack*>, weight_count>;

std::vector<Rankings> rank(std::span<const WeightedStack> stacks, size_t row_count) {
  std::vector<Rankings> rows(row_count);
  for (const WeightedStack& stack : stacks) {
    for (size_t i = 0; i < weight_count; ++i) {
      if (stack.weights[i] == 0 || stack.frames.empty()) continue;
      auto& ranking = rows[stack.row][i];
      const auto is_lighter = [&](const WeightedStack* other) {
        return other->weights[i] < stack.weights[i];
      };
      ranking.insert(std::find_if(ranking.begin(), ranking.end(), is_lighter), &stack);
      if (ranking.size() > max_ranks) ranking.pop_back();
    }
  }
  return rows;
}

}  // namespace

StackList build_stack_list(std::span<const WeightedStack> stacks, size_t row_count, size_t max_nodes) {
  StackList list;
  list.rows.resize(row_count);

  std::unordered_map<uint64_t, uint32_t> node_by_caller_and_frame;
  const auto node_of = [&](const WeightedStack& stack) {
    uint32_t node = 0;
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
      const auto [entry, is_new] = node_by_caller_and_frame.try_emplace(
          uint64_t{node} << 32 | *frame, static_cast<uint32_t>(list.nodes.size()));
      if (is_new) list.nodes.push_back({.caller = node, .frame = *frame});
      node = entry->second;
    }
    return node;
  };

  const std::vector<Rankings> rankings = rank(stacks, row_count);
  std::unordered_set<const WeightedStack*> listed;
  for (const WeightedStack& stack : stacks) {
    if (stack.charted == nullptr || stack.frames.empty()) continue;
    listed.insert(&stack);
    list.rows[stack.row].entries.push_back({node_of(stack), stack.weights, stack.folded, stack.charted});
  }
  max_nodes += list.nodes.size() - 1;
  for (size_t place = 0; place < max_ranks; ++place) {
    for (size_t row = 0; row < row_count; ++row) {
      if (list.nodes.size() > max_nodes) return list;
      for (const auto& ranking : rankings[row]) {
        if (place >= ranking.size() || !listed.insert(ranking[place]).second) continue;
        list.rows[row].entries.push_back(
            {node_of(*ranking[place]), ranking[place]->weights, ranking[place]->folded});
      }
      list.rows[row].ranks = place + 1;
    }
  }
  return list;
}

}  // namespace memlog::html
