// A node's total is its own cost plus its children's totals. As a recursive call goes to the node of its
// outermost call, every nanosecond and every allocation of a thread is in exactly one node's own cost.
#include "views/spans/spans_view.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "views/parts/other_name.h"
#include "views/spans/tracker.h"

namespace memlog {
namespace {

struct NodeSums {
  uint64_t calls = 0;
  uint64_t unfinished_calls = 0;
  SpanCost self;
  SpanCost total;
  ProcessId process{};
};

void add_call(std::vector<NodeSums>& nodes, const SpanCall& call) {
  if (index_of(call.node) >= nodes.size()) nodes.resize(index_of(call.node) + 1);
  NodeSums& sums = nodes[index_of(call.node)];
  ++sums.calls;
  sums.unfinished_calls += call.unfinished;
  sums.self += call.self;
  sums.process = call.process;
  if (!call.thread) sums.total = call.total;
}

uint64_t rounded(double count) { return static_cast<uint64_t>(std::llround(count)); }

class SpansView final : public SpanTracker, public ViewBuilder {
 public:
  explicit SpansView(const ViewContext& context)
      : SpanTracker(context, false, [this](const SpanCall& call) { add_call(ended_, call); }) {}

  void fill(const LiveHeap& /*heap*/, Totals& /*totals*/, Report& report) override {
    sums_ = ended_;
    sums_.resize(tree().size());
    visit_open_calls(report, [this](const SpanCall& call) { add_call(sums_, call); });
    sum_totals();

    const std::vector<SpanNode> matching = matching_nodes(report);
    report.spans.clear();
    list_rows(matching, within_top(matching), report);
    for (const ProcessInfo& process : context().catalog.processes) {
      report.span_cost = std::max(report.span_cost, process.span_cost);
    }
  }

 private:
  [[nodiscard]] const NodeSums& sums_of(SpanNode node) const { return sums_[index_of(node)]; }

  void sum_totals() {
    for (size_t index = sums_.size(); index-- > 0;) {
      const SpanTree::Node& node = tree()[static_cast<SpanNode>(index)];
      if (node.depth > 0) sums_[index].total += sums_[index].self;
      if (node.depth > 1) sums_[index_of(node.parent)].total += sums_[index].total;
    }
  }

  [[nodiscard]] double weight(SpanNode node) const {
    const SpanCost& total = sums_of(node).total;
    switch (context().query.sort) {
      case SortBy::allocated: return static_cast<double>(total.allocated_bytes);
      case SortBy::count: return total.allocations;
      default: return static_cast<double>(total.time.count());
    }
  }

  /// The nodes that the tag filter matches and those above them, heaviest first. Below the roots a parent
  /// comes before its children, since it weighs no less and has the lower id.
  std::vector<SpanNode> matching_nodes(Report& report) const {
    std::vector<bool> holds_match(sums_.size());
    std::vector<SpanNode> nodes;
    bool any_span = false;
    for (size_t index = sums_.size(); index-- > 0;) {
      const auto node = static_cast<SpanNode>(index);
      if (sums_[index].calls == 0 || !(holds_match[index] || matches_tags(node))) continue;
      holds_match[index_of(tree()[node].parent)] = true;
      any_span |= tree()[node].depth > 0;
      nodes.push_back(node);
    }
    if (!any_span && !context().query.tags.empty()) {
      report.warnings.emplace_back("no span matches the tag filter");
      report.filter_unmatched = true;
    }
    std::ranges::sort(nodes, {}, [this](SpanNode node) { return std::pair(-weight(node), node); });
    return nodes;
  }

  /// By node. Roots don't count towards Query::top.
  [[nodiscard]] std::vector<bool> within_top(const std::vector<SpanNode>& heaviest_first) const {
    const size_t top = context().query.top.value_or(0);
    std::vector<bool> is_shown(sums_.size());
    size_t rank = 0;
    for (const SpanNode node : heaviest_first) {
      is_shown[index_of(node)] = tree()[node].depth == 0 || top == 0 || ++rank <= top;
    }
    return is_shown;
  }

  void list_rows(const std::vector<SpanNode>& heaviest_first, const std::vector<bool>& is_shown,
                 Report& report) const {
    std::vector<SpanNode> roots;
    std::vector<std::vector<SpanNode>> children(sums_.size());
    bool too_deep = false;
    for (const SpanNode node : heaviest_first) {
      (tree()[node].depth == 0 ? roots : children[index_of(tree()[node].parent)]).push_back(node);
      too_deep |= tree()[node].depth > SpanTree::max_depth;
    }
    if (too_deep) {
      report.warnings.push_back(
          fmt::format("spans nested more than {} deep are listed side by side, as .../NAME, each with its "
                      "self cost alone",
                      SpanTree::max_depth));
    }
    std::ranges::sort(roots);
    for (const SpanNode root : roots) list_subtree(root, children, is_shown, report.spans);
  }

  /// Recurses no deeper than SpanTree::max_depth.
  void list_subtree(SpanNode node, const std::vector<std::vector<SpanNode>>& children,
                    const std::vector<bool>& is_shown, std::vector<SpanRow>& rows) const {
    const uint32_t depth = tree()[node].depth;
    const std::string path = tree().path(node);
    rows.push_back(row_of(sums_of(node), path, std::string(tree().label(node)), depth));

    NodeSums other{.self = {}, .total = {}, .process = sums_of(node).process};
    for (const SpanNode child : children[index_of(node)]) {
      if (is_shown[index_of(child)]) {
        list_subtree(child, children, is_shown, rows);
        continue;
      }
      other.calls += sums_of(child).calls;
      other.unfinished_calls += sums_of(child).unfinished_calls;
      other.total += sums_of(child).total;
    }
    if (other.calls == 0) return;
    other.self = other.total;
    const std::string name = other_name(children[index_of(node)], [&](SpanNode child) {
      return is_shown[index_of(child)] ? std::string(tree().label(child)) : std::string();
    });
    rows.push_back(row_of(other, depth == 0 ? name : path + '/' + name, name, depth + 1));
  }

  [[nodiscard]] SpanRow row_of(const NodeSums& sums, std::string path, std::string name,
                               uint32_t depth) const {
    // The counter is read at the ends of spans alone, so nothing is known of a whole process.
    const bool has_instructions = depth > 0 && context().catalog.processes[sums.process].counts_instructions;
    return {.path = std::move(path),
            .name = std::move(name),
            .depth = depth,
            .calls = sums.calls,
            .unfinished_calls = sums.unfinished_calls,
            .total = sums.total.time,
            .self = sums.self.time,
            .allocations = rounded(sums.total.allocations),
            .frees = rounded(sums.total.frees),
            .allocated_bytes = sums.total.allocated_bytes,
            .self_allocations = rounded(sums.self.allocations),
            .self_allocated_bytes = sums.self.allocated_bytes,
            .instructions = has_instructions ? std::optional(sums.total.instructions) : std::nullopt};
  }

  std::vector<NodeSums> ended_;  ///< By node.
  std::vector<NodeSums> sums_;   ///< The same during `fill`, with the open calls and the totals.
};

}  // namespace

std::unique_ptr<ViewBuilder> make_spans_view(const ViewContext& context) {
  return std::make_unique<SpansView>(context);
}

}  // namespace memlog
