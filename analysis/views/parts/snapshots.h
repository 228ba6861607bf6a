// What the views share of a run's snapshots: which of them to look at, and the graph of the one at hand.
#pragma once

#include <map>
#include <memory>

#include "graph/data_names.h"
#include "graph/object_graph.h"
#include "graph/site_types.h"
#include "views/parts/snapshot_choice.h"
#include "views/view.h"

namespace memlog {

class Snapshots {
 public:
  Snapshots(const Catalog& catalog, Symbolizer& symbolizer, Attributor& attributor, const Query& query);

  // For those who run the passes.

  void start_pass(std::span<const ViewContext> questions);
  /// Before the listeners hear of the snapshot, and `leave` after.
  void enter(const HeapSnapshot& snapshot, const LiveHeap& heap, SnapshotChoice::Phase phase);
  void leave() { graph_.reset(); }
  /// For those of which a folded past has only the number.
  void add_folded(ProcessId process, uint64_t count) { folded_counts_[process] += count; }
  /// After a pass: whether it must be repeated, because views looked at the wrong snapshot or lacked types.
  bool revise();

  // For views.

  /// During Listener::on_snapshot. What a view has from an earlier one of that process is then void.
  bool shows(const HeapSnapshot& snapshot, View view) { return choice_.has_role(snapshot, role_in(view)); }
  /// During Listener::on_snapshot, if the snapshot has all its words. Throws Error.
  const std::shared_ptr<const ObjectGraph>& graph(const HeapSnapshot& snapshot, const LiveHeap& heap);
  /// Before the pass, for a view that needs to tell the roots apart.
  void name_roots() { names_roots_ = true; }

  [[nodiscard]] const std::map<ProcessId, uint64_t>& folded_counts() const { return folded_counts_; }
  SnapshotChoice& choice() { return choice_; }
  DataNames& names() { return names_; }

  static SnapshotChoice::Role role_in(View view);

 private:
  const Catalog& catalog_;
  Attributor& attributor_;
  SnapshotChoice choice_;
  DataNames names_;
  SiteTypes site_types_;
  std::shared_ptr<const ObjectGraph> graph_;
  std::map<ProcessId, uint64_t> folded_counts_;
  bool names_roots_ = false;
  bool wants_types_ = false;
  bool wants_types_early_ = false;  ///< Some view picks a block's row when it is allocated.
  bool types_came_late_ = false;
};

}  // namespace memlog
