// The members of ViewWriter that write what snapshots tell.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>

#include "base/escape.h"
#include "base/shown_name.h"
#include "output/html/columns.h"
#include "output/html/view_writer.h"
#include "output/resident_output.h"
#include "views/resident/parts.h"

namespace memlog::html {
namespace {

constexpr size_t max_snapshots = 200;
constexpr size_t max_cycles = 50;
constexpr size_t max_cycle_members = 12;
constexpr size_t max_listed = 500;

template <class Items, class Write>
void write_list(JsonWriter& json, std::string_view name, const Items& items, size_t most, Write write) {
  json.key(name).array([&] {
    for (size_t i = 0; i < std::min(items.size(), most); ++i) json.object([&] { write(items[i]); });
  });
}

void write_sentences(JsonWriter& json, std::string_view name, const std::vector<std::string>& sentences) {
  json.key(name).array([&] {
    for (const std::string& sentence : sentences) json.value(printable(sentence));
  });
}

void write_entry(JsonWriter& json, const SnapshotEntry& snapshot) {
  json.field("name", printable(snapshot.name));
  json.field("number", snapshot.number);
  json.field("time_ms", snapshot.time);
  json.field("at_exit", snapshot.at_exit);
  json.field("shown", snapshot.shown);
}

/// A line of the tree of holders.
struct Link {
  std::string_view name;
  std::string remark;
  uint32_t depth = 0;
  uint64_t bytes = 0;
  uint64_t blocks = 0;
  bool is_other = false;
  bool is_shared = false;
};

void add_links(const std::vector<Held>& children, uint32_t depth, std::vector<Link>& links) {
  for (const Held& held : children) {
    const bool has_type = !held.type.empty() && held.type != held.name;
    links.push_back({has_type ? held.type : shown_name_of(held),
                     has_type ? "from " + shown_name_of(held) : "", depth, held.retained_bytes,
                     held.retained_blocks, held.is_other});
    add_links(held.children, depth + 1, links);
  }
}

/// Depth first.
std::vector<Link> links_of(const Report& report) {
  std::vector<Link> links;
  for (const Row& row : report.rows) {
    links.push_back({row.name, "", 0, row.usage.live_bytes, row.usage.live_blocks, row.is_other});
    if (!row.holder) continue;
    const HolderDetail& holder = *row.holder;
    links.back().is_shared = holder.kind == RootKind::shared;
    if (holder.kind == RootKind::global && !holder.module.empty())
      links.back().remark = "in " + holder.module;
    if (!holder.shared_by.empty())
      links.back().remark = fmt::format("by {}", fmt::join(holder.shared_by, ", "));
    add_links(holder.children, 1, links);
  }
  return links;
}

/// Keeps the roots, and the largest links. No link is larger than its parent, so those still form a tree.
void prune(std::vector<Link>& links, size_t count) {
  if (links.size() <= count) return;
  std::vector<uint64_t> sizes(links.size());
  std::ranges::transform(links, sizes.begin(), &Link::bytes);
  const auto first_cut = sizes.begin() + static_cast<ptrdiff_t>(count);
  std::nth_element(sizes.begin(), first_cut, sizes.end(), std::greater());
  std::erase_if(links, [&](const Link& link) { return link.depth > 0 && link.bytes <= *first_cut; });
}

}  // namespace

void ViewWriter::write_snapshots() {
  const std::vector<SnapshotEntry>& all = report_.snapshots;
  const auto first_shown = std::ranges::find_if(all, &SnapshotEntry::shown);
  const size_t stride = all.size() / max_snapshots + 1;
  json_.key("snapshots").array([&] {
    for (auto snapshot = all.begin(); snapshot != all.end(); ++snapshot) {
      if (snapshot == first_shown || static_cast<size_t>(snapshot - all.begin()) % stride == 0)
        json_.object([&] { write_entry(json_, *snapshot); });
    }
  });
  json_.field("snapshot_count", all.size());
  json_.field("shown_count", std::ranges::count_if(all, &SnapshotEntry::shown));
  write_sentences(json_, "snapshot_notes", report_.snapshot_notes);
}

void ViewWriter::write_reachability() {
  const Reachability& reachability = *report_.reachability;
  json_.field("is_least", reachability.is_least || reachability.unjudged_processes > 0);
  json_.field("cycle_kinds", reachability.cycles.size());
  write_list(json_, "cycles", reachability.cycles, max_cycles, [&](const LostCycle& cycle) {
    json_.field("cycles", cycle.cycles);
    json_.field("bytes", cycle.bytes);
    json_.field("member_kinds", cycle.members.size());
    write_list(json_, "members", cycle.members, max_cycle_members, [&](const CycleMember& member) {
      json_.field("type", printable(member.type));
      json_.field("tag", printable(member.shown_tag.empty() ? member.tag : member.shown_tag));
      json_.field("line", printable(member.line));
      json_.field("blocks", member.blocks);
    });
  });
}

void ViewWriter::write_holders() {
  write_snapshots();
  json_.field("is_known", report_.reachability.has_value());
  json_.field("bytes", report_.total.usage.live_bytes);
  std::vector<Link> links = links_of(report_);
  json_.field("is_cut", links.size() > detail_.spans);
  prune(links, detail_.spans);
  json_.key("links").object([&] {
    const Columns column(json_, links);
    column("name", [&](const Link& link) { return strings_.index_of(std::string(link.name)); });
    column("remark", [](const Link& link) { return printable(link.remark); });
    column("depth", &Link::depth);
    column("bytes", &Link::bytes);
    column("blocks", &Link::blocks);
    column("is_other", &Link::is_other);
    column("is_shared", &Link::is_shared);
  });
  if (!report_.holder_growth) return;
  const HolderGrowth& growth = *report_.holder_growth;
  json_.key("growth").object([&] {
    json_.key("from").object([&] { write_entry(json_, growth.from); });
    json_.key("to").object([&] { write_entry(json_, growth.to); });
    json_.field("row_count", growth.rows.size());
    write_list(json_, "rows", growth.rows, max_listed, [&](const HolderGrowth::Change& change) {
      json_.field("name", printable(change.name));
      json_.field("before_bytes", change.before_bytes);
      json_.field("after_bytes", change.after_bytes);
    });
  });
}

void ViewWriter::write_resident() {
  write_snapshots();
  if (report_.residency) json_.key("residency").object([&] { write_residency(*report_.residency); });
  write_weighed_rows(resident_weighing);
}

void ViewWriter::write_residency(const Residency& residency) {
  json_.field("rss_bytes", residency.rss_bytes);
  json_.field("knows_pinned", knows_pinned(report_));
  write_list(json_, "parts", resident_parts, SIZE_MAX, [&](const ResidentPartKind& part) {
    json_.field("name", part.name);
    json_.field("meaning", part.meaning);
    json_.field("bytes", residency.parts.*part.member);
    json_.field("is_known", !part.needs_every_block() || knows_pinned(report_));
    std::vector<ResidentPlace> places = residency.places;
    std::erase_if(places, [&](const ResidentPlace& place) { return place.part != part.part; });
    write_list(json_, "places", places, SIZE_MAX, [&](const ResidentPlace& place) {
      json_.field("name", printable(place.name));
      json_.field("bytes", place.size_bytes);
    });
  });
  write_list(json_, "processes", residency.processes, max_listed, [&](const ResidentProcess& process) {
    json_.field("name", printable(fmt::format("{}: {}", process.pid, process.program)));
    json_.field("rss_bytes", process.rss_bytes);
    json_.field("knows_blocks", process.knows_blocks);
    json_.key("parts").array([&] {
      for (const ResidentPartKind& part : resident_parts) json_.value(process.parts.*part.member);
    });
  });
  json_.key("advice").array([&] {
    for (const ResidentAdvice& advice : residency.advice) json_.value(printable(advice.text));
  });
  write_sentences(json_, "limits", residency.limits);
}

}  // namespace memlog::html
