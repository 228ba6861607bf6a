#include "views/parts/row_index.h"

#include <absl/container/flat_hash_map.h>

#include "model/process_names.h"

namespace memlog {

struct RowIndex::State {
  RowId row_of_key(uint64_t key) {
    const auto [entry, is_new] = rows_by_key.try_emplace(key, static_cast<RowId>(keys.size()));
    if (is_new) keys.push_back(key);
    return entry->second;
  }

  RowId row_of_label(std::string_view label) {
    const auto [entry, is_new] = rows_by_label.try_emplace(label, static_cast<RowId>(labels.size()));
    if (is_new) labels.push_back(label);
    return entry->second;
  }

  [[nodiscard]] const std::string& label_of(SiteId site) const {
    // A pool's tags are the names of types already.
    const NameId tag = catalog.sites[site].tag;
    const bool is_type = by == GroupBy::type && kind == MemoryKind::pools && tag != NameId::none;
    return attributor.label(site, is_type ? GroupBy::tag : by);
  }

  const Catalog& catalog;
  Attributor& attributor;
  GroupBy by;
  MemoryKind kind;
  /// Each row has a key (its size, thread or process) or else a label.
  std::vector<uint64_t> keys{};
  std::vector<std::string_view> labels{};
  absl::flat_hash_map<uint64_t, RowId> rows_by_key{};
  absl::flat_hash_map<std::string_view, RowId> rows_by_label{};
  /// Of every thread or every process in the catalog, worked out when first needed.
  std::vector<std::string> names{};
};

RowIndex::RowIndex(const ViewContext& context)
    : state_(new State{context.catalog, context.attributor, context.query.by, context.kind}) {}

RowIndex::RowIndex(RowIndex&& other) noexcept = default;
RowIndex::~RowIndex() = default;

RowId RowIndex::look_up(const Block& block) {
  State& state = *state_;
  if (state.by == GroupBy::size) return state.row_of_key(block.size_bytes);
  if (state.by != GroupBy::thread && state.by != GroupBy::process) {
    if (index_of(block.site) >= site_count_) by_site_.resize(site_count_ = index_of(block.site) + 1, unknown);
    return by_site_[index_of(block.site)] = state.row_of_label(state.label_of(block.site));
  }
  const size_t thread = index_of(block.thread);
  if (thread >= by_thread_.size()) by_thread_.resize(thread + 1, unknown);
  const ProcessId process = state.catalog.threads[block.thread].process;
  return by_thread_[thread] = state.row_of_key(state.by == GroupBy::thread ? thread : index_of(process));
}

RowId RowIndex::row_named(std::string_view label) { return state_->row_of_label(label); }

size_t RowIndex::size() const { return state_->keys.size() + state_->labels.size(); }

std::string RowIndex::name(RowId row) const {
  State& state = *state_;
  if (state.keys.empty()) return std::string(state.labels[index_of(row)]);
  const uint64_t key = state.keys[index_of(row)];
  if (state.by == GroupBy::size) return std::to_string(key);
  if (key >= state.names.size()) {
    state.names = state.by == GroupBy::thread ? distinct_thread_names(state.catalog)
                                              : distinct_process_names(state.catalog);
  }
  return state.names[key];
}

bool RowIndex::precedes(RowId a, RowId b) const {
  if (state_->keys.empty()) return state_->labels[index_of(a)] < state_->labels[index_of(b)];
  return state_->keys[index_of(a)] < state_->keys[index_of(b)];
}

void RowIndex::forget_names() { state_->names.clear(); }

}  // namespace memlog
