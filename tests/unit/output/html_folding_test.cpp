// What the page keeps of a report's stacks, against sums over all of them.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "output/html/call_tree.h"
#include "output/html/stack_list.h"

namespace memlog::html {
namespace {

using Path = std::vector<std::string>;
using Sums = std::map<std::pair<Path, uint32_t>, Weights>;

class HtmlFolding : public testing::TestWithParam<size_t> {
 protected:
  static constexpr uint32_t row_count = 3;

  HtmlFolding() {
    // Each function calls from two lines.
    for (uint32_t i = 0; i < 8; ++i) {
      Frame& frame = frames_.emplace_back();
      frame.function = "f" + std::to_string(i / 2);
      frame.line = i;
    }
    std::mt19937 random(static_cast<uint32_t>(GetParam()));
    for (auto& frames : frames_of_stacks_) {
      frames.resize(1 + random() % 7);
      for (uint32_t& frame : frames) frame = static_cast<uint32_t>(random() % frames_.size());
      stacks_.push_back({static_cast<uint32_t>(random() % row_count),
                         frames,
                         {random() % 2, random() % 1000, random() % 100000, 1}});
    }
  }

  /// For each row, what passes through each path of functions.
  [[nodiscard]] Sums true_sums() const {
    Sums sums;
    for (const WeightedStack& stack : stacks_) {
      Path path;
      add_to(sums[{path, stack.row}], stack.weights);
      for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
        path.push_back(frames_[*frame].function);
        add_to(sums[{path, stack.row}], stack.weights);
      }
    }
    return sums;
  }

  [[nodiscard]] Path path_of(const CallTree& tree, uint32_t node) const {
    Path path;
    for (; node != 0; node = tree.nodes[node].parent) {
      path.insert(path.begin(), frames_[tree.nodes[node].frame].function);
    }
    return path;
  }

  std::vector<Frame> frames_;
  std::array<std::vector<uint32_t>, 400> frames_of_stacks_;
  std::vector<WeightedStack> stacks_;
};

TEST_P(HtmlFolding, EveryBoxThatIsKeptHasItsWholeSumForEachRow) {
  const CallTree tree = build_call_tree(frames_, stacks_, GetParam());
  EXPECT_LE(tree.nodes.size(), GetParam() + 1);

  Sums sums;
  for (const CallTree::Share& share : tree.shares) {
    for (uint32_t node = share.node;; node = tree.nodes[node].parent) {
      add_to(sums[{path_of(tree, node), share.row}], share.weights);
      if (node == 0) break;
    }
  }
  Sums truth = true_sums();
  for (uint32_t node = 0; node < tree.nodes.size(); ++node) {
    for (uint32_t row = 0; row < row_count; ++row) {
      const std::pair key{path_of(tree, node), row};
      EXPECT_EQ(sums[key], truth[key]);
    }
  }
}

TEST_P(HtmlFolding, CallsAreCutOnlyWhenThereIsNoRoomLeft) {
  const CallTree tree = build_call_tree(frames_, stacks_, GetParam());
  EXPECT_EQ(std::ranges::any_of(tree.shares, &CallTree::Share::is_cut), tree.nodes.size() > GetParam());
}

TEST_P(HtmlFolding, ARowListsItsHeaviestStacksByEachWeight) {
  const StackList list = build_stack_list(stacks_, row_count, GetParam() + 1);
  ASSERT_GT(list.rows[0].ranks, 0U);
  for (uint32_t row = 0; row < row_count; ++row) {
    for (size_t weight = 0; weight < weight_count; ++weight) {
      std::vector<uint64_t> all;
      std::vector<uint64_t> listed;
      for (const WeightedStack& stack : stacks_) {
        if (stack.row == row) all.push_back(stack.weights[weight]);
      }
      for (const StackList::Entry& entry : list.rows[row].entries) listed.push_back(entry.weights[weight]);
      for (auto* weights : {&all, &listed}) {
        std::ranges::sort(*weights, std::greater());
        weights->resize(list.rows[row].ranks);
      }
      EXPECT_EQ(listed, all);
    }
  }
}

INSTANTIATE_TEST_SUITE_P(MaxNodes, HtmlFolding, testing::Values(0, 1, 30, 200, 100000));

}  // namespace
}  // namespace memlog::html
