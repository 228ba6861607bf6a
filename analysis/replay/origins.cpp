#include "replay/origins.h"

#include <fmt/format.h>

#include "memlog/analysis.h"
#include "replay/block_table.h"

namespace memlog {
namespace {

constexpr size_t fewest_recent = 1024;
constexpr size_t most_recent = size_t{1} << 18;

}  // namespace

Origins::Origins(Selection& selection, View source, bool with_rows)
    : selection_(selection),
      source_(source),
      with_rows_(with_rows),
      recent_(fewest_recent),
      slot_mask_(fewest_recent - 1) {}

uint32_t Origins::look_up(uint64_t key) {
  const auto [entry, is_new] = ids_.try_emplace(key, static_cast<uint32_t>(origins_.size()));
  if (is_new) {
    if (origins_.size() == BlockTable::max_origins) {
      throw Error(
          fmt::format("the logs have more than {} pairs of a stack and a thread; report on fewer logs",
                      BlockTable::max_origins));
    }
    BlockOrigin origin{static_cast<SiteId>(key & UINT32_MAX), static_cast<ThreadId>(key >> 32)};
    origin.kept = selection_.keeps_thread(origin.thread) && selection_.keeps_site(origin.site, source_);
    if (origin.kept && with_rows_) origin.row = selection_.row_of(origin.site, origin.thread);
    origins_.push_back(origin);
    if (2 * origins_.size() > recent_.size() && recent_.size() < most_recent) {
      recent_.assign(4 * recent_.size(), {});
      slot_mask_ = recent_.size() - 1;
    }
  }
  recent_[slot_of(key)] = {key, entry->second};
  return entry->second;
}

}  // namespace memlog
