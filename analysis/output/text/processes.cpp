// The tree of a run's processes.
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/certainty.h"
#include "base/units.h"
#include "output/text/sections.h"
#include "output/text/table.h"
#include "output/wording.h"

namespace memlog {
namespace {

constexpr size_t no_parent = SIZE_MAX;

/// A pid through all its execs, or several alike. In a Tree, parents come before their children.
struct Branch {
  size_t parent = no_parent;
  const Process* last = nullptr;
  std::vector<std::string> earlier_programs;
  uint64_t count = 1;
  uint64_t peak_bytes = 0;
  uint64_t allocations = 0;
  Duration start{};
  Duration lasted{};
  bool end_is_unknown = false;
  std::string ending;
};
using Tree = std::vector<Branch>;

std::string program_of(const Process& process) {
  return process.command.empty() ? "?" : process.command[0].substr(process.command[0].rfind('/') + 1);
}

Tree tree_of(const Report& report) {
  Tree tree;
  // A pid means something only within its namespace.
  std::map<std::pair<uint32_t, uint32_t>, size_t> node_of_pid;
  for (const Process& process : report.processes) {
    const bool is_merged = process.merged_count != 0;
    if (is_merged && process.forked && process.ended == Ending::exec) continue;
    const std::pair pid(process.pid_namespace, process.pid);
    const auto same = node_of_pid.find(pid);
    if (is_merged || same == node_of_pid.end() || process.forked ||
        tree[same->second].last->ended != Ending::exec) {
      const auto parent = node_of_pid.find({process.pid_namespace, process.parent});
      Branch& added = tree.emplace_back();
      added.count = std::max<uint64_t>(process.merged_count, 1);
      added.parent = parent == node_of_pid.end() || process.parent == 0 ? no_parent : parent->second;
      added.start = process.start;
      node_of_pid[pid] = tree.size() - 1;
    }
    Branch& node = tree[node_of_pid[pid]];
    // The moment between a fork and its exec is no program of its own.
    if (node.last != nullptr && !node.last->forked) node.earlier_programs.push_back(program_of(*node.last));
    node.last = &process;
    node.peak_bytes = std::max(node.peak_bytes, process.peak_bytes);
    node.allocations += process.allocations;
    node.lasted = is_merged ? Duration{} : process.end - node.start;
    node.end_is_unknown = is_merged || (!end_is_known(process) && !report.still_running);
    node.ending = ending_of(process, report);
  }
  return tree;
}

/// Merges siblings that run the same program, and so their children too.
Tree with_twins_merged(const Tree& tree) {
  Tree merged;
  std::vector<size_t> new_index;
  std::map<std::pair<size_t, std::string>, size_t> twins;
  for (Branch node : tree) {
    if (node.parent != no_parent) node.parent = new_index[node.parent];
    const auto [twin, is_first] = twins.try_emplace({node.parent, program_of(*node.last)}, merged.size());
    new_index.push_back(twin->second);
    if (is_first) {
      merged.push_back(std::move(node));
      continue;
    }
    Branch& group = merged[twin->second];
    group.count += node.count;
    group.peak_bytes = std::max(group.peak_bytes, node.peak_bytes);
    group.allocations += node.allocations;
    group.lasted = std::max(group.lasted, node.lasted);
    group.end_is_unknown |= node.end_is_unknown;
    if (group.ending != node.ending) group.ending = "in several ways";
  }
  return merged;
}

/// The first node and the heaviest others, each under its nearest ancestor among them.
Tree heaviest_of(const Tree& tree, size_t count) {
  std::vector<size_t> order(tree.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin() + 1, order.end(),
                   [&](size_t a, size_t b) { return tree[a].peak_bytes > tree[b].peak_bytes; });
  order.resize(std::min(count, order.size()));
  Tree kept;
  std::vector<size_t> nearest_kept;
  for (size_t i = 0; i < tree.size(); ++i) {
    nearest_kept.push_back(tree[i].parent == no_parent ? no_parent : nearest_kept[tree[i].parent]);
    if (std::ranges::find(order, i) == order.end()) continue;
    kept.push_back(tree[i]);
    kept.back().parent = std::exchange(nearest_kept.back(), kept.size() - 1);
  }
  return kept;
}

struct Line {
  const Branch* node;
  std::string branches;
};

std::vector<Line> lines_of(const Tree& tree, const Glyphs& glyphs) {
  constexpr int deepest_indent = 8;
  std::multimap<size_t, size_t> children;
  for (size_t i = 0; i < tree.size(); ++i) children.emplace(tree[i].parent, i);
  struct Pending {
    size_t index;
    int depth;
    std::string trunk;
    bool is_last;
  };
  std::vector<Pending> pending;
  const auto push_children = [&](size_t parent, int depth, const std::string& trunk) {
    const auto [first, end] = children.equal_range(parent);
    for (auto child = end; child != first;) {
      const bool is_last = child == end;
      pending.push_back({(--child)->second, depth, trunk, is_last});
    }
  };
  std::vector<Line> lines;
  for (push_children(no_parent, 0, ""); !pending.empty();) {
    auto [index, depth, trunk, is_last] = std::move(pending.back());
    pending.pop_back();
    lines.push_back(
        {&tree[index], depth == 0 ? "" : trunk + std::string(is_last ? glyphs.last_branch : glyphs.branch)});
    if (depth > 0 && depth < deepest_indent) trunk += padded_right(is_last ? "" : glyphs.vertical, 2);
    push_children(index, depth + 1, trunk);
  }
  return lines;
}

std::string label_of(const Branch& node) {
  if (node.count > 1) return fmt::format("{} ({} times)", program_of(*node.last), format_count(node.count));
  std::string label;
  for (const std::string& program : node.earlier_programs) label += program + " -> ";
  Process named;
  named.command = node.last->command;
  if (!named.command.empty()) named.command[0] = program_of(*node.last);
  return label + (node.last->forked ? "fork of " : "") + command_line_of(named);
}

uint64_t processes_in(const Tree& tree) {
  return std::accumulate(tree.begin(), tree.end(), uint64_t{0},
                         [](uint64_t sum, const Branch& node) { return sum + node.count; });
}

}  // namespace

void write_processes(Screen& screen, const Report& report, size_t most_lines) {
  Tree tree = tree_of(report);
  if (tree.empty() || (tree.size() == 1 && tree[0].earlier_programs.empty())) return;
  const uint64_t count = processes_in(tree);
  if (most_lines != 0 && tree.size() > most_lines) tree = heaviest_of(with_twins_merged(tree), most_lines);

  const std::vector<Line> lines = lines_of(tree, screen.glyphs());
  TextTable table(screen, "process");
  for (const Line& line : lines)
    table.add_row(screen.dim(line.branches), label_of(*line.node), TextTable::Keep::start);
  const auto add = [&](const char* heading, TextTable::Need need, const auto& cell) {
    table.add_column(heading, need, [&](size_t row) -> std::string { return cell(*lines[row].node); });
  };
  using enum TextTable::Need;
  const Certainty certainty = certainty_of(report);
  const auto figure = [&](uint64_t value, std::string (*format)(uint64_t)) {
    return value == 0 && !certainty.zero().empty() ? std::string(certainty.zero())
                                                   : certainty.about(format(value));
  };
  add("pid", most, [](const Branch& node) {
    return node.count > 1 || node.last->pid == 0 ? "" : std::to_string(node.last->pid);
  });
  if (!certainty.is_untraced) {
    if (!certainty.lacks_frees)
      add("peak", always, [&](const Branch& node) { return figure(node.peak_bytes, format_bytes); });
    add("count", some, [&](const Branch& node) { return figure(node.allocations, format_short_count); });
  }
  add("ran", least,
      [](const Branch& node) { return node.end_is_unknown ? "" : format_duration(node.lasted); });
  if (std::ranges::any_of(tree, [](const Branch& node) { return !node.ending.empty(); })) {
    add("ended", most,
        [](const Branch& node) { return node.ending == "end unknown" ? "unknown" : node.ending; });
  }
  screen.gap();
  table.write();
  if (const uint64_t hidden = count - processes_in(tree); hidden > 0) {
    screen.paragraph("", fmt::format("and {}; --top 0 lists all",
                                     format_count_of(hidden, "smaller process", "smaller processes")));
  }
}

}  // namespace memlog
