// --format heapsnapshot: the object graph in V8's format, for the Memory panel of Chrome DevTools.
//
// The first node leads to each root, and to one node that gathers the lost blocks. DevTools leaves weak edges
// out of retained sizes, so the pointers that the holders view disregards are weak here, and the two agree.
#include <absl/container/flat_hash_map.h>
#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "graph/lost_blocks.h"
#include "output/formats.h"
#include "output/json_writer.h"
#include "views/parts/row_index.h"
#include "views/parts/snapshots.h"
#include "views/table.h"

namespace memlog {
namespace {

constexpr std::string_view meta = R"({
"node_fields":["type","name","id","self_size","edge_count","trace_node_id","detachedness"],
"node_types":[["hidden","array","string","object","code","closure","regexp","number","native","synthetic",
"concatenated string","sliced string","symbol","bigint","object shape"],"string","number","number","number",
"number","number"],
"edge_fields":["type","name_or_index","to_node"],
"edge_types":[["context","element","property","internal","hidden","shortcut","weak"],"string_or_number","node"],
"trace_function_info_fields":["function_id","name","script_name","script_id","line","column"],
"trace_node_fields":["id","function_info_index","count","size","children"],
"sample_fields":["timestamp_us","last_assigned_id"],
"location_fields":["object_index","script_id","line","column"]})";
constexpr uint64_t node_field_count = 7;

// Places in the lists of `meta`.
enum class NodeType : uint8_t { object = 3, synthetic = 9 };
enum class EdgeType : uint8_t { element = 1, shortcut = 5, weak = 6 };

/// The numbers of one JSON array, a record to a line.
class NumberList {
 public:
  NumberList(std::ostream& out, std::string_view name) : out_(out) { out << ",\n\"" << name << "\":["; }

  void add(std::initializer_list<uint64_t> record) {
    for (const uint64_t number : record) {
      if (!std::exchange(is_empty_, false)) buffer_ += ',';
      const fmt::format_int digits(number);
      buffer_.append(digits.data(), digits.size());
    }
    buffer_ += '\n';
    if (buffer_.size() < 1U << 16) return;
    out_ << buffer_;
    buffer_.clear();
  }
  void finish() { out_ << buffer_ << ']'; }

 private:
  std::ostream& out_;
  std::string buffer_;
  bool is_empty_ = true;
};

/// One process's graph.
struct Part {
  std::shared_ptr<const ObjectGraph> graph;
  std::string suffix{};
  uint64_t first_node = 0;
  /// By node: the rank of the first root that reaches it, or rank_count.
  std::vector<uint8_t> ranks{};
};

class HeapSnapshotWriter final : public Sequel {
 public:
  HeapSnapshotWriter(const ViewContext& context, std::ostream& out)
      : context_(context), rows_(context), out_(out) {
    context.snapshots.name_roots();
  }

  void on_snapshot(const std::shared_ptr<const HeapSnapshot>& snapshot, const LiveHeap& heap) override {
    if (context_.snapshots.shows(*snapshot, View::holders) && snapshot->has_all_words())
      parts_[snapshot->process] = {context_.snapshots.graph(*snapshot, heap)};
  }

  void finish() override {
    if (parts_.empty()) {
      throw Error(
          "the heapsnapshot format needs a whole snapshot of a run that wasn't sampled, and there is none; "
          "run "
          "with --snapshot exit (MEMLOG_SNAPSHOT=exit)");
    }
    uint64_t node_count = first_part_node;
    uint64_t edge_count = 0;
    for (auto& [process, part] : parts_) {
      if (parts_.size() > 1)
        part.suffix = fmt::format(" (process {})", context_.catalog.processes[process].pid);
      part.first_node = std::exchange(node_count, node_count + part.graph->edges().node_count());
      edge_count += part.graph->edges().size();
      root_count_ += part.graph->roots().size();
      rank_nodes(part);
    }
    edge_count += 1 + root_count_ + lost_nodes_.size();
    out_ << fmt::format(
        R"({{"snapshot":{{"meta":{},"node_count":{},"edge_count":{},"trace_function_count":0}})", meta,
        node_count, edge_count);
    write_nodes();
    write_edges();
    for (const char* name : {"trace_function_infos", "trace_tree", "samples", "locations"})
      NumberList(out_, name).finish();
    out_ << ",\n\"strings\":";
    JsonWriter(out_).value(strings_);
    out_ << "}\n";
  }

 private:
  static constexpr uint64_t lost_node = 1;
  static constexpr uint64_t first_part_node = 2;

  void rank_nodes(Part& part) {
    const ObjectGraph& graph = *part.graph;
    constexpr uint8_t unranked = UINT8_MAX;
    part.ranks.assign(graph.edges().node_count(), unranked);
    std::vector<Node> pending;
    const auto spread = [&](Node start, size_t rank) {
      const auto enter = [&](Node node) {
        if (part.ranks[node] != unranked) return false;
        part.ranks[node] = static_cast<uint8_t>(rank);
        return true;
      };
      if (!enter(start)) return false;
      flood(graph.edges(), start, pending, enter);
      return true;
    };
    const std::vector<std::vector<Node>> ranks = graph.ranked_roots();
    for (size_t rank = 0; rank < ranks.size(); ++rank) {
      for (const Node root : ranks[rank]) spread(root, rank);
    }
    // What no direct leak reaches hangs from a cycle.
    const std::vector<Fate> fates = find_fates(
        graph.edges(), graph.block_count(), [](Node) { return false; }, [](std::span<const Node>) {});
    for (const Fate fate : {Fate::direct, Fate::on_cycle}) {
      for (Node block = 0; block < graph.block_count(); ++block) {
        if (fates[block] == fate && spread(block, rank_count)) lost_nodes_.push_back(part.first_node + block);
      }
    }
  }

  uint64_t number_of(std::string_view text) {
    const auto [entry, is_new] = string_numbers_.try_emplace(std::string(text), strings_.size());
    if (is_new) strings_.push_back(entry->first);
    return entry->second;
  }

  /// DevTools groups objects by name, and calls that their constructor.
  uint64_t name_of(const ObjectGraph& graph, Node block) {
    const BlockOrigin& origin = graph.origins()[graph.origin_of(block)];
    const bool prefers_type = context_.query.by == GroupBy::type || context_.query.by == GroupBy::tag;
    const bool has_own_tag =
        context_.query.by == GroupBy::tag &&
        (context_.attributor.has_tagging_rules() || context_.catalog.sites[origin.site].tag != NameId::none);
    const std::string_view type = prefers_type && !has_own_tag
                                      ? context_.snapshots.names().type_of(origin.site, origin.first_word)
                                      : std::string_view();
    return number_of(type.empty() ? rows_.name(rows_.row_of(graph.block_of(origin, graph.size_bytes(block))))
                                  : std::string(type));
  }

  void write_nodes() {
    NumberList nodes(out_, "nodes");
    uint64_t count = 0;
    // V8 gives odd ids to the objects of its heap.
    const auto add = [&](NodeType type, uint64_t name, uint64_t size_bytes, uint64_t edge_count) {
      nodes.add({index_of(type), name, 2 * count++ + 1, size_bytes, edge_count, 0, 0});
    };
    add(NodeType::synthetic, number_of(""), 0, 1 + root_count_);
    add(NodeType::object, number_of("(unreachable)"), 0, lost_nodes_.size());
    for (const auto& [process, part] : parts_) {
      const ObjectGraph& graph = *part.graph;
      std::vector<uint64_t> names(graph.origins().size());
      for (Node block = 0; block < graph.block_count(); ++block) {
        uint64_t& name = names[graph.origin_of(block)];
        if (name == 0 || context_.query.by == GroupBy::size) name = name_of(graph, block);
        add(NodeType::object, name, graph.size_bytes(block), graph.edges().from(block).size());
      }
      Node node = graph.block_count();
      for (const RootName& root : graph.roots())
        add(NodeType::object, number_of(root.name + part.suffix), 0, graph.edges().from(node++).size());
    }
    nodes.finish();
  }

  void write_edges() {
    NumberList edges(out_, "edges");
    const auto add = [&](EdgeType type, uint64_t name_or_index, uint64_t node) {
      edges.add({index_of(type), name_or_index, node * node_field_count});
    };
    add(EdgeType::shortcut, number_of("(unreachable)"), lost_node);
    for (const auto& [process, part] : parts_) {
      uint64_t node = part.first_node + part.graph->block_count();
      for (const RootName& root : part.graph->roots()) add(EdgeType::shortcut, number_of(root.name), node++);
    }
    for (size_t index = 0; index < lost_nodes_.size(); ++index)
      add(EdgeType::element, index, lost_nodes_[index]);
    const uint64_t weak_name = number_of("pointer");
    for (const auto& [process, part] : parts_) {
      for (Node node = 0; node < part.graph->edges().node_count(); ++node) {
        uint64_t index = 0;
        for (const Node target : part.graph->edges().from(node)) {
          const bool is_weak = part.ranks[target] < part.ranks[node];
          add(is_weak ? EdgeType::weak : EdgeType::element, is_weak ? weak_name : index,
              part.first_node + target);
          ++index;
        }
      }
    }
    edges.finish();
  }

  ViewContext context_;
  RowIndex rows_;
  std::ostream& out_;
  std::map<ProcessId, Part> parts_;
  uint64_t root_count_ = 0;
  std::vector<uint64_t> lost_nodes_;
  std::vector<std::string> strings_;
  absl::flat_hash_map<std::string, uint64_t> string_numbers_;
};

}  // namespace

/// The first pass only has to find the snapshots. A graph with blocks left out would have wrong sizes.
std::vector<Question> ask_for_heapsnapshot(const Query& query) {
  if (!query.tags.empty() || !query.threads.empty())
    throw Error("the heapsnapshot format holds whole processes, so it can't go with --tag or --thread");
  Question question{.query = query, .most_replayed_events = 0, .needs_timelines = false};
  if (shows_snapshot(query.view)) question.query.view = View::heap;
  question.query.stacks_per_row = 0;
  return {question};
}

std::unique_ptr<Sequel> transcribe_heapsnapshot(const OutputJob& /*job*/, const ViewContext& context,
                                                std::ostream& out) {
  return std::make_unique<HeapSnapshotWriter>(context, out);
}

}  // namespace memlog
