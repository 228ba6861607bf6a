#include "compare/stack_changes.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/shown_name.h"

namespace memlog {
namespace {

constexpr size_t most_per_figure = 5;

struct Sides {
  Figures before;
  Figures after;
  const Snapshot::Stack* largest = nullptr;
};

/// An offset means nothing once its module has been rebuilt, and the row's own function may have been
/// renamed.
std::vector<std::string_view> functions_of(const Snapshot::Stack& stack, std::string_view row) {
  std::vector<std::string_view> functions;
  for (const uint32_t index : stack.frames) {
    const Frame& frame = (*stack.table)[index];
    if (frame.wrapper || frame.function == row) continue;
    functions.emplace_back(module_of_unnamed(frame.function).empty() ? frame.function : frame.module);
  }
  return functions;
}

}  // namespace

std::vector<StackChange> stack_changes(const Snapshot::Entry* before, const Snapshot::Entry* after) {
  std::map<std::vector<std::string_view>, Sides> by_functions;
  for (const auto& [row, side] : {std::pair(after, &Sides::after), std::pair(before, &Sides::before)}) {
    for (size_t i = 0; row != nullptr && i < row->stacks.size(); ++i) {
      const Snapshot::Stack& stack = row->stacks[i];
      Sides& sides = by_functions[functions_of(stack, row->name)];
      for (const Measure& measure : measures) {
        uint64_t& sum = sides.*side.*measure.member;
        // Peaks don't add up: the largest is the least that theirs together can be.
        sum = measure.member == &Figures::peak_bytes ? std::max(sum, stack.figures.peak_bytes)
                                                     : sum + stack.figures.*measure.member;
      }
      if (sides.largest == nullptr) sides.largest = &stack;
    }
  }

  std::vector<const Sides*> all;
  all.reserve(by_functions.size());
  for (const auto& [functions, sides] : by_functions) all.push_back(&sides);
  std::set<const Sides*> listed;
  std::vector<StackChange> changes;
  for (const Measure& measure : measures) {
    const auto size_of = [&](const Sides* sides) {
      const auto [low, high] = std::minmax(sides->before.*measure.member, sides->after.*measure.member);
      return high - low;
    };
    std::ranges::stable_sort(all, std::greater{}, size_of);
    for (size_t i = 0; i < std::min(all.size(), most_per_figure) && size_of(all[i]) != 0; ++i) {
      if (!listed.insert(all[i]).second) continue;
      StackChange& change = changes.emplace_back(StackChange{{}, all[i]->before, all[i]->after});
      for (const uint32_t index : all[i]->largest->frames)
        change.frames.push_back((*all[i]->largest->table)[index]);
    }
  }
  return changes;
}

}  // namespace memlog
