// The members of ViewWriter that write a view's flame graph and the stacks that it lists.
#include <map>
#include <numeric>
#include <unordered_map>
#include <utility>

#include "output/html/call_tree.h"
#include "output/html/columns.h"
#include "output/html/stack_list.h"
#include "output/html/view_writer.h"
#include "output/wording.h"

namespace memlog::html {
namespace {

constexpr std::array<std::string_view, 1> cpu_weights{"running"};

/// The numbers of a tree's nodes but its root.
std::vector<size_t> below_root(size_t node_count) {
  std::vector<size_t> nodes(node_count - 1);
  std::iota(nodes.begin(), nodes.end(), 1);
  return nodes;
}

/// Samples at two instructions of one line would make two stacks that read the same.
std::vector<WeightedStack> without_look_alikes(const std::vector<WeightedStack>& stacks,
                                               std::span<const Frame> frames) {
  std::map<std::tuple<std::string_view, std::string_view, uint32_t>, uint32_t> first_frames;
  std::vector<uint32_t> alike;
  for (const Frame& frame : frames) {
    const std::tuple look(std::string_view(frame.function),
                          std::string_view(frame.file.empty() ? frame.module : frame.file), frame.line);
    alike.push_back(first_frames.try_emplace(look, static_cast<uint32_t>(alike.size())).first->second);
  }
  std::map<std::vector<uint32_t>, size_t> places;
  std::vector<WeightedStack> merged;
  for (const WeightedStack& stack : stacks) {
    std::vector<uint32_t> look{stack.row};
    for (const uint32_t frame : stack.frames) look.push_back(alike[frame]);
    const auto [place, is_new] = places.try_emplace(std::move(look), merged.size());
    is_new ? merged.push_back(stack) : add_to(merged[place->second].weights, stack.weights);
  }
  return merged;
}

}  // namespace

void ViewWriter::write_row_stacks(const Weighing& weighing) {
  std::vector<WeightedStack> stacks;
  for (uint32_t index = 0; index < report_.rows.size(); ++index) {
    const Row& row = report_.rows[index];
    for (const StackUsage& stack : row.stacks)
      stacks.push_back({index, stack.frames, weighing.of(stack.usage), stack.folded,
                        stack.timeline.empty() ? nullptr : &stack});
    if (row.stacks.empty()) stacks.push_back({index, {}, weighing.of(row.usage)});
  }
  write_flame(stacks, weighing.names);
  write_stacks(stacks, report_.rows.size(), weighing.names);
}

void ViewWriter::write_sample_stacks() {
  const CpuProfile& cpu = report_.cpu;
  std::vector<WeightedStack> stacks;
  for (uint32_t index = 0; index < cpu.rows.size(); ++index) {
    const CpuRow& row = cpu.rows[index];
    for (const StackUsage& stack : row.stacks)
      stacks.push_back({index, stack.frames, {stack.cpu_samples}, stack.folded});
    if (row.stacks.empty() && row.running > 0) stacks.push_back({index, {}, {row.running}});
  }
  stacks = without_look_alikes(stacks, report_.frames);
  write_flame(stacks, cpu_weights);
  write_stacks(stacks, cpu.rows.size(), cpu_weights);
}

void ViewWriter::write_flame(std::span<const WeightedStack> stacks, WeightNames weights) {
  using Share = CallTree::Share;
  const CallTree tree = build_call_tree(report_.frames, stacks, detail_.tree_nodes);
  json_.key("flame").object([&] {
    json_.key("nodes").object([&] {
      const std::vector<size_t> nodes = below_root(tree.nodes.size());
      const Columns column(json_, nodes);
      column("parent_gap", [&](size_t i) { return i - tree.nodes[i].parent; });
      column("function",
             [&](size_t i) { return strings_.index_of(report_.frames[tree.nodes[i].frame].function); });
      if (has_folded_stacks(report_)) column("folded", [&](size_t i) { return tree.nodes[i].folded; });
    });
    json_.key("shares").object([&] {
      const Columns column(json_, tree.shares);
      uint32_t previous = 0;
      column("node_gap",
             [&](const Share& share) { return share.node - std::exchange(previous, share.node); });
      column("row", &Share::row);
      column("is_cut", &Share::is_cut);
      for (size_t i = 0; i < weights.size(); ++i)
        column(weights[i], [&](const Share& share) { return share.weights[i]; });
    });
  });
}

void ViewWriter::write_stacks(std::span<const WeightedStack> stacks, size_t row_count, WeightNames weights) {
  const StackList list = build_stack_list(stacks, row_count, detail_.tree_nodes);
  std::unordered_map<uint32_t, size_t> place_of_frame;
  std::vector<const Frame*> frames;
  using Listed = std::pair<size_t, const StackList::Entry*>;
  std::vector<Listed> listed;
  for (size_t row = 0; row < row_count; ++row) {
    for (const StackList::Entry& entry : list.rows[row].entries) listed.emplace_back(row, &entry);
  }
  json_.key("stacks").object([&] {
    json_.key("nodes").object([&] {
      const std::vector<size_t> nodes = below_root(list.nodes.size());
      const Columns column(json_, nodes);
      column("caller_gap", [&](size_t i) { return i - list.nodes[i].caller; });
      column("frame", [&](size_t i) {
        const auto [entry, is_new] = place_of_frame.try_emplace(list.nodes[i].frame, frames.size());
        if (is_new) frames.push_back(&report_.frames[list.nodes[i].frame]);
        return entry->second;
      });
    });
    json_.key("frames").object([&] {
      const Columns column(json_, frames);
      column("function", [&](const Frame* frame) { return strings_.index_of(frame->function); });
      column("has_source", [](const Frame* frame) { return !frame->file.empty(); });
      column("file_or_module", [&](const Frame* frame) {
        return strings_.index_of(frame->file.empty() ? frame->module : frame->file);
      });
      column("line_or_offset",
             [](const Frame* frame) { return frame->file.empty() ? frame->offset : frame->line; });
      column("inlined", &Frame::inlined);
      column("wrapper", &Frame::wrapper);
      column("folded", &Frame::folded);
    });
    Columns(json_, list.rows)("sure_ranks", &StackList::OfRow::ranks);
    json_.key("listed").object([&] {
      const Columns column(json_, listed);
      column("row", &Listed::first);
      column("node", [](const Listed& stack) { return stack.second->node; });
      column("folded", [](const Listed& stack) { return stack.second->folded; });
      for (size_t i = 0; i < weights.size(); ++i)
        column(weights[i], [&](const Listed& stack) { return stack.second->weights[i]; });
    });
    std::erase_if(listed, [](const Listed& stack) { return stack.second->charted == nullptr; });
    json_.key("charted").object([&] {
      const Columns column(json_, listed);
      const auto series = [&](std::string_view name, std::vector<uint64_t> StackUsage::*line) {
        column(name, [&](const Listed& stack) { write_series(stack.second->charted->*line); });
      };
      column("row", &Listed::first);
      column("node", [](const Listed& stack) { return stack.second->node; });
      column("start_bytes", [](const Listed& stack) { return stack.second->charted->usage.start_bytes; });
      column("grows_steadily",
             [](const Listed& stack) { return stack.second->charted->usage.steady_growth_bytes != 0; });
      series("timeline", &StackUsage::timeline);
      if (!listed.empty() && !listed.front().second->charted->event_timeline.empty())
        series("event_timeline", &StackUsage::event_timeline);
      if (!report_.total.at_marks.empty()) series("at_marks", &StackUsage::at_marks);
    });
  });
}

}  // namespace memlog::html
