#include "output/html/call_tree.h"

#include <algorithm>
#include <map>
#include <queue>
#include <string_view>
#include <tuple>

namespace memlog::html {
namespace {

/// For each frame, the first frame of the same function: calls from different lines share one box.
std::vector<uint32_t> first_frames_of_functions(std::span<const Frame> frames) {
  std::map<std::pair<std::string_view, std::string_view>, uint32_t> first;
  std::vector<uint32_t> result;
  result.reserve(frames.size());
  for (const Frame& frame : frames) {
    const auto index = static_cast<uint32_t>(result.size());
    result.push_back(first.try_emplace({frame.function, frame.module}, index).first->second);
  }
  return result;
}

struct Member {
  const WeightedStack* stack = nullptr;
  std::array<float, weight_count> width{};  ///< How much it deserves a place in each weight's graph.
  uint32_t next_function = 0;
};

/// A row can be shown alone, so a stack's share of its row counts too; less so for rows far down the table.
std::vector<Member> members_of(std::span<const WeightedStack> stacks) {
  Weights total{};
  std::vector<Weights> row_totals;
  for (const WeightedStack& stack : stacks) {
    row_totals.resize(std::max<size_t>(row_totals.size(), stack.row + size_t{1}));
    add_to(row_totals[stack.row], stack.weights);
    add_to(total, stack.weights);
  }
  std::vector<Member> members;
  members.reserve(stacks.size());
  for (const WeightedStack& stack : stacks) {
    Member& member = members.emplace_back(Member{.stack = &stack});
    const float row_prominence = 1 / (static_cast<float>(stack.row) + 10);
    for (size_t i = 0; i < weight_count; ++i) {
      if (stack.weights[i] == 0) continue;
      const auto weight = static_cast<float>(stack.weights[i]);
      member.width[i] = weight / static_cast<float>(total[i]) +
                        row_prominence * weight / static_cast<float>(row_totals[stack.row][i]);
    }
  }
  return members;
}

/// Grows the tree from its root, widest box first, so the frames of stacks that get cut are never visited.
class Builder {
 public:
  explicit Builder(std::span<const Frame> frames)
      : frames_(frames), function_of_(first_frames_of_functions(frames)) {}

  CallTree build(std::span<Member> members, size_t max_nodes) && {
    split(0, 0, members);
    while (!candidates_.empty() && tree_.nodes.size() <= max_nodes) add_widest_candidate();
    for (; !candidates_.empty(); candidates_.pop()) {
      charge(candidates_.top().parent, true, candidates_.top().members);
    }
    merge_shares();
    return std::move(tree_);
  }

 private:
  static constexpr uint32_t ends_here = UINT32_MAX;

  struct Candidate {
    float width = 0;
    uint32_t parent = 0;
    size_t depth = 0;
    std::span<Member> members;

    bool operator<(const Candidate& other) const { return width < other.width; }
  };

  void add_widest_candidate() {
    const Candidate widest = candidates_.top();
    candidates_.pop();
    const bool folded = std::ranges::any_of(widest.members, [&](const Member& member) {
      return frames_[member.stack->frames[member.stack->frames.size() - widest.depth]].folded;
    });
    tree_.nodes.push_back(
        {.parent = widest.parent, .frame = widest.members.front().next_function, .folded = folded});
    split(static_cast<uint32_t>(tree_.nodes.size() - 1), widest.depth, widest.members);
  }

  /// Groups the stacks that pass through `node`, `depth` frames below the root, by what they call next.
  void split(uint32_t node, size_t depth, std::span<Member> members) {
    for (Member& member : members) {
      const std::span<const uint32_t> frames = member.stack->frames;
      member.next_function =
          depth < frames.size() ? function_of_[frames[frames.size() - 1 - depth]] : ends_here;
    }
    if (!std::is_sorted(members.begin(), members.end(), calls_earlier)) {
      std::sort(members.begin(), members.end(), calls_earlier);
    }
    while (!members.empty()) {
      const auto end = std::upper_bound(members.begin(), members.end(), members.front(), calls_earlier);
      const std::span<Member> group = members.first(static_cast<size_t>(end - members.begin()));
      members = members.subspan(group.size());
      if (group.front().next_function == ends_here) {
        charge(node, false, group);
      } else {
        candidates_.push({.width = width_of(group), .parent = node, .depth = depth + 1, .members = group});
      }
    }
  }

  static bool calls_earlier(const Member& a, const Member& b) { return a.next_function < b.next_function; }

  static float width_of(std::span<const Member> members) {
    std::array<float, weight_count> sum{};
    for (const Member& member : members) {
      for (size_t i = 0; i < weight_count; ++i) sum[i] += member.width[i];
    }
    return *std::max_element(sum.begin(), sum.end());
  }

  void charge(uint32_t node, bool is_cut, std::span<const Member> members) {
    for (const Member& member : members) {
      tree_.shares.push_back({node, member.stack->row, is_cut, member.stack->weights});
    }
  }

  void merge_shares() {
    const auto key = [](const CallTree::Share& share) {
      return std::tie(share.node, share.row, share.is_cut);
    };
    std::sort(tree_.shares.begin(), tree_.shares.end(),
              [&](const auto& a, const auto& b) { return key(a) < key(b); });
    std::vector<CallTree::Share> merged;
    for (const CallTree::Share& share : tree_.shares) {
      if (!merged.empty() && key(merged.back()) == key(share)) {
        add_to(merged.back().weights, share.weights);
      } else {
        merged.push_back(share);
      }
    }
    tree_.shares = std::move(merged);
  }

  std::span<const Frame> frames_;
  std::vector<uint32_t> function_of_;
  std::priority_queue<Candidate> candidates_;
  CallTree tree_;
};

}  // namespace

CallTree build_call_tree(std::span<const Frame> frames, std::span<const WeightedStack> stacks,
                         size_t max_nodes) {
  std::vector<Member> members = members_of(stacks);
  return Builder(frames).build(members, max_nodes);
}

}  // namespace memlog::html
