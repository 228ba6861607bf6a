#include "views/parts/snapshots.h"

#include <utility>

#include "views/table.h"

namespace memlog {

Snapshots::Snapshots(const Catalog& catalog, Symbolizer& symbolizer, Attributor& attributor,
                     const Query& query)
    : catalog_(catalog),
      attributor_(attributor),
      choice_(query.at),
      names_(symbolizer, attributor),
      site_types_(names_, attributor) {}

SnapshotChoice::Role Snapshots::role_in(View view) {
  return shows_survivors(view) ? SnapshotChoice::Role::judging : SnapshotChoice::Role::shown;
}

void Snapshots::start_pass(std::span<const ViewContext> questions) {
  choice_.start_pass();
  folded_counts_.clear();
  for (const ViewContext& question : questions) {
    const View view = question.query.view;
    if (question.query.by != GroupBy::type || question.kind != MemoryKind::heap || !shows_memory(view))
      continue;
    // The holders view has each block's own first word.
    wants_types_ |= view != View::holders;
    wants_types_early_ |= shows_events(view);
  }
}

void Snapshots::enter(const HeapSnapshot& snapshot, const LiveHeap& heap, SnapshotChoice::Phase phase) {
  if (!choice_.meet(snapshot, phase) || !wants_types_ || !snapshot.has_all_words()) return;
  types_came_late_ |= site_types_.learn(snapshot, heap) && wants_types_early_;
}

bool Snapshots::revise() {
  const bool chose_wrong = choice_.revise();
  return std::exchange(types_came_late_, false) || chose_wrong;
}

const std::shared_ptr<const ObjectGraph>& Snapshots::graph(const HeapSnapshot& snapshot,
                                                           const LiveHeap& heap) {
  const ObjectGraph::Naming naming{names_, attributor_};
  if (!graph_)
    graph_ = std::make_shared<ObjectGraph>(snapshot, heap, catalog_, names_roots_ ? &naming : nullptr);
  return graph_;
}

}  // namespace memlog
