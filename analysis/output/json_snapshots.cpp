#include "output/json_snapshots.h"

#include "base/names.h"

namespace memlog {
namespace {

template <class Item, class Write>
void list(JsonWriter& json, std::string_view name, const std::vector<Item>& items, Write write) {
  json.key(name).array([&] {
    for (const Item& item : items) json.object([&] { write(json, item); });
  });
}

void write_entry(JsonWriter& json, const SnapshotEntry& entry) {
  json.field("name", entry.name);
  json.field("number", entry.number);
  json.field("pid", entry.pid);
  json.field("time_ms", entry.time);
  json.field("shown", entry.shown);
}

void write_member(JsonWriter& json, const CycleMember& member) {
  if (!member.type.empty()) json.field("type", member.type);
  json.field("tag", member.tag);
  json.field("line", member.line);
  json.field("bytes", member.bytes);
  json.field("blocks", member.blocks);
}

void write_cycle(JsonWriter& json, const LostCycle& cycle) {
  json.field("cycles", cycle.cycles);
  json.field("bytes", cycle.bytes);
  json.field("blocks", cycle.blocks);
  list(json, "members", cycle.members, write_member);
}

void write_reachability(JsonWriter& json, const Reachability& reachability, View view) {
  json.field("unjudged_processes", reachability.unjudged_processes);
  json.field("is_least", reachability.is_least);
  json.field("reachable_bytes", reachability.reachable_bytes);
  json.field("reachable_blocks", reachability.reachable_blocks);
  json.field("unreached_bytes", reachability.unreached_bytes);
  json.field("unreached_blocks", reachability.unreached_blocks);
  if (view != View::leaks) return;
  json.field("freed_later_bytes", reachability.freed_later_bytes);
  json.field("freed_later_blocks", reachability.freed_later_blocks);
}

void write_change(JsonWriter& json, const HolderGrowth::Change& change) {
  json.field("name", change.name);
  json.field("before_bytes", change.before_bytes);
  json.field("after_bytes", change.after_bytes);
  json.field("growth_bytes", static_cast<int64_t>(change.after_bytes - change.before_bytes));
}

void write_held(JsonWriter& json, const Held& held) {
  json.field("name", held.name);
  if (held.is_other) json.field("other", true);
  json.field("retained_bytes", held.retained_bytes);
  json.field("retained_blocks", held.retained_blocks);
  list(json, "children", held.children, write_held);
}

}  // namespace

void write_snapshot_fields(JsonWriter& json, const Report& report) {
  if (!report.snapshots.empty()) list(json, "snapshots", report.snapshots, write_entry);
  if (!report.snapshot_notes.empty()) json.field("snapshot_notes", report.snapshot_notes);
  if (!report.reachability) return;
  json.key("reachability").object([&] { write_reachability(json, *report.reachability, report.view); });
  if (report.view == View::leaks) list(json, "cycles", report.reachability->cycles, write_cycle);
  if (!report.holder_growth) return;
  json.key("holder_growth").object([&] {
    json.key("from").object([&] { write_entry(json, report.holder_growth->from); });
    json.key("to").object([&] { write_entry(json, report.holder_growth->to); });
    list(json, "rows", report.holder_growth->rows, write_change);
  });
}

void write_snapshot_fields(JsonWriter& json, const Report& report, const Usage& usage) {
  if (!report.reachability) return;
  if (report.view == View::holders) {
    json.field("retained_bytes", usage.live_bytes);
    json.field("retained_blocks", usage.live_blocks);
    return;
  }
  json.field("unreachable_bytes", usage.unreachable.bytes);
  json.field("unreachable_blocks", usage.unreachable.blocks);
  json.field("direct_bytes", usage.unreachable.direct_bytes);
  json.field("direct_blocks", usage.unreachable.direct_blocks);
  json.field("cycle_bytes", usage.unreachable.cycle_bytes);
}

void write_holder_fields(JsonWriter& json, const HolderDetail& holder) {
  json.field("kind", name_of(holder.kind));
  if (!holder.module.empty()) json.field("module", holder.module);
  if (!holder.shared_by.empty()) json.field("shared_by", holder.shared_by);
  list(json, "children", holder.children, write_held);
}

}  // namespace memlog
