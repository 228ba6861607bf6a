#include "output/resident_output.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <utility>

#include "base/certainty.h"
#include "base/units.h"
#include "output/json_writer.h"
#include "symbols/symbolizer.h"
#include "views/resident/parts.h"

namespace memlog {
namespace {

constexpr std::array<std::string_view, 5> advice_names{"move", "trim", "arenas", "allocator", "huge_pages"};

void write_parts(JsonWriter& json, uint64_t rss_bytes, const ResidentParts& parts) {
  json.field("rss_bytes", rss_bytes);
  json.key("parts").object([&] {
    for (const ResidentPartKind& part : resident_parts) json.field(part.name, parts.*part.member);
  });
}

template <class Item, class Write>
void write_list(JsonWriter& json, std::string_view name, const std::vector<Item>& items, Write write) {
  json.key(name).array([&] {
    for (const Item& item : items) json.object([&] { write(item); });
  });
}

}  // namespace

bool knows_pinned(const Report& report) {
  return report.residency && std::ranges::any_of(report.residency->processes, &ResidentProcess::knows_blocks);
}

std::string rss_excess(const Report& report, const Query& query) {
  // Code and libraries alone keep up to about this much resident.
  constexpr uint64_t least_excess_bytes = 32 << 20;
  const Certainty certainty = certainty_of(report, View::heap);
  const bool sees_heap = query.tags.empty() && query.threads.empty() && !report.was_paused &&
                         !report.lost_events && !report.heap_untraced;
  if (report.view != View::heap || !sees_heap) return "";

  // A fork has its parent's memory too. It is no more than the parent's peak, which a window hides.
  std::map<std::pair<uint32_t, uint32_t>, uint64_t> most_bytes_by_pid;
  const Process* worst = nullptr;
  uint64_t worst_bytes = least_excess_bytes;
  for (const Process& process : report.processes) {
    const auto parent = most_bytes_by_pid.find({process.pid_namespace, process.parent});
    if (process.attached || (process.forked && (parent == most_bytes_by_pid.end() || query.from))) continue;
    const uint64_t inherited_bytes = process.forked ? parent->second : 0;
    most_bytes_by_pid[{process.pid_namespace, process.pid}] =
        std::max(inherited_bytes, process.peak_rss_bytes);
    if (!process.last_reading || process.ended == Ending::exec) continue;
    const auto [rss_bytes, heap_bytes, mapped_bytes] = *process.last_reading;
    const uint64_t known_bytes =
        std::min(heap_bytes, rss_bytes) + std::min(mapped_bytes, rss_bytes) + inherited_bytes;
    if (known_bytes > rss_bytes / 2 || rss_bytes - known_bytes < worst_bytes) continue;
    worst = &process;
    worst_bytes = rss_bytes - known_bytes;
  }
  if (worst == nullptr) return "";
  const std::string whose =
      report.processes.size() == 1 || worst->command.empty()
          ? "RSS"
          : fmt::format("The RSS of {} ({})", file_name_of(worst->command.front()), worst->pid);
  return fmt::format("{} {} {}, far above {} heap's {}.", whose, report.still_running ? "is" : "ends at",
                     format_bytes(worst->last_reading->rss_bytes),
                     report.processes.size() == 1 ? "the" : "its",
                     certainty.about(format_bytes(worst->last_reading->heap_bytes)));
}

void write_json_fields(JsonWriter& json, const ResidentUsage& usage) {
  json.field("resident_bytes", usage.resident_bytes);
  json.field("untouched_bytes", usage.untouched_bytes);
  json.field("pinned_bytes", usage.pinned_bytes);
}

void write_json_fields(JsonWriter& json, const Residency& residency) {
  write_parts(json, residency.rss_bytes, residency.parts);
  write_list(json, "places", residency.places, [&](const ResidentPlace& place) {
    json.field("part", resident_parts[static_cast<size_t>(place.part)].name);
    json.field("name", place.name);
    json.field("bytes", place.size_bytes);
  });
  write_list(json, "resident_processes", residency.processes, [&](const ResidentProcess& process) {
    json.field("pid", process.pid);
    json.field("program", process.program);
    json.field("knows_blocks", process.knows_blocks);
    write_parts(json, process.rss_bytes, process.parts);
  });
  write_list(json, "advice", residency.advice, [&](const ResidentAdvice& advice) {
    json.field("kind", advice_names.at(static_cast<size_t>(advice.kind)));
    if (!advice.row.empty()) json.field("row", advice.row);
    json.field("bytes", advice.size_bytes);
    json.field("text", advice.text);
  });
  json.field("limits", residency.limits);
  json.field("swapped_bytes", residency.swapped_bytes);
  json.field("lazily_freed_bytes", residency.lazily_freed_bytes);
  json.field("huge_page_bytes", residency.huge_page_bytes);
  json.field("arenas", residency.arenas);
}

}  // namespace memlog
